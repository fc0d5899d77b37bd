"""Tables as R, pandas, surveys and gene studies lay them out."""

import numpy as np
import pandas as pd
import pytest

from islands import InputError
from islands.data.schema.description import warnings_of
from islands.data.schema.reading import read_dataset
from islands.data.tables.settings import Reading
from support import write

RNG = np.random.default_rng(0)
LABELS = pd.DataFrame({name: RNG.choice([f"{name} 1", "no"], 150) for name in ("a", "b", "c")})
NUMBERS = pd.DataFrame(RNG.normal(size=(150, 3)).round(3), columns=["a", "b", "c"])
GENES = pd.DataFrame(
    (RNG.normal(size=(12, 30)) + RNG.uniform(3, 20, 30)).round(2),
    index=[f"t{hour}h" for hour in range(12)],
    columns=[f"Y{gene:03}W" for gene in range(30)],
)


def read(table, **options):
    is_text = isinstance(table, str) and "\n" in table
    return read_dataset(write("t.csv", table) if is_text else table, Reading(**options))


def warnings(table, **options):
    return " ".join(warnings_of(read(table, **options), "impute"))


@pytest.mark.parametrize("frame", [LABELS, NUMBERS], ids=["labels", "numbers"])
class TestEitherKind:
    @pytest.mark.parametrize("above", ["", "\ufeff", "# a comment\n", "A title\n\n"])
    def test_no_header(self, frame, above):
        text = above + frame.to_csv(index=False, header=False)
        assert (
            read(text, no_header=True).digest
            == read(frame.set_axis(["V1", "V2", "V3"], axis=1)).digest
        )

    def test_a_missing_header_names_the_option(self, frame):
        assert "--no-header" in warnings(
            "a 1,no,c 1\n" * (frame is LABELS) + frame.to_csv(index=False, header=False)
        )

    @pytest.mark.parametrize("start", ["# ", "#", "# from the lab\n# "])
    def test_a_header_behind_a_hash(self, frame, start):
        assert read(start + frame.to_csv(index=False)).digest == read(frame).digest

    def test_a_repeated_header_is_given_with_its_line(self, frame):
        text = frame.to_csv(index=False)
        assert read(text * 3).digest == read(pd.concat([frame] * 3)).digest
        assert "line 152, line 303, where the header is repeated" in warnings(text * 3)
        with pytest.raises(InputError, match=r"line 152: the header comes again .* another order"):
            read(text + frame[["b", "a", "c"]].to_csv(index=False))

    def test_a_plain_table_has_no_warning(self, frame):
        assert warnings("A title\n" + frame.to_csv(index=False)) == warnings(frame) == ""


def test_extra_headers_in_a_frame():
    extra = pd.DataFrame([["What is a?", "What is b?", "And c?"]], columns=NUMBERS.columns)
    names = pd.DataFrame([list("abc")], columns=NUMBERS.columns)
    joined = pd.concat([extra, NUMBERS[:70], names, extra, NUMBERS[70:]])
    assert read(joined).digest == read(NUMBERS).digest
    assert "line 1, a second header" in warnings(joined)


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        ("sky,wind\nheavy rain,strong wind\n" + "dry,calm\nwet,gale\n" * 5, 11),
        ("from,to\nX,Y\n" + "1,2\n2,1\n" * 5, 11),
        ("cut,age\n" + "partial,50\nnone,60\n" * 5 + "total,55\n", 11),
        ("a,b,c\n" + "u,1,2\nv,2,1\n" * 5 + "\nv,,\n", 11),
        ("a,b\n\nAda,Oslo\nBo,Rome\nCy,Bern\nDi,Riga\nEd,Kiev\n", 5),
        (",,a,b\n" + "x,y,1,2\nx,z,2,1\n" * 5, 10),
    ],
)
def test_ordinary_rows_are_cases(text, n_rows):
    assert read(text).n_rows == n_rows


def test_columns_that_spaces_align():
    np.savetxt("t.txt", NUMBERS, "%9.3f", header="a b c")
    assert read("t.txt").digest == read(NUMBERS.to_string() + "\n").digest == read(NUMBERS).digest


def test_a_quote_as_r_escapes_it():
    text = '"a" "b"\n"1" "say \\"hi\\" now" 1\n"2" "no" 2\n'
    assert read(text).variables[0].states == ["no", 'say "hi" now']


def test_a_hash_that_is_part_of_a_name():
    assert read("# of visits,b\n1,2\n2,1\n").names == ["# of visits", "b"]


def test_labels_that_are_the_names_stay_cases():
    assert read("a,b\n" + "a,b\nb,b\na,a\nc,c\nc,c\n" * 4).n_rows == 20


def test_rare_labels_in_the_first_row_stay_a_case_with_a_warning():
    text = LABELS.to_csv(index=False).replace("\n", "\nQ1,Q2,Q3\n", 1)
    assert read(text).n_rows == 151
    assert "line 2 occur nowhere else" in warnings(text)


def test_one_word_among_a_rows_numbers_is_no_header():
    with pytest.raises(InputError, match=r"line 2: 'lost' in column 'b' is not a number"):
        read(NUMBERS.to_csv(index=False).replace("\n", "\n0.5,lost,1.5\n", 1))


@pytest.mark.parametrize("delimiter", [",", ";", " ", "\t"])
def test_rs_bare_na_is_missing_and_a_quoted_one_is_a_label(delimiter):
    rows = ['"a","b","c"', '"NA","x NA y",TRUE', "NA,NA,FALSE", '"EU","z",NA']
    dataset = read("\n".join(rows).replace(",", delimiter))
    assert [v.states for v in dataset.variables] == [
        ["EU", "NA"],
        ["x NA y", "z"],
        ["FALSE", "TRUE"],
    ]
    assert [(v.n_missing, v.missing_tokens) for v in dataset.variables] == [(1, ["NA"])] * 3


def test_a_bare_na_among_bare_labels_is_a_label_with_a_warning():
    text = '"a","b"\nNA,"x"\nEU,"y"\n'
    assert read(text).variables[0].states == ["EU", "NA"]
    assert "'NA' is a state" in warnings(text)


@pytest.mark.parametrize("as_file", [False, True])
def test_an_index_is_used_or_named(as_file):
    def table(frame):
        frame.to_parquet("t.parquet")
        return "t.parquet" if as_file else frame

    for index in (["a"], ["b", "a"]):
        assert read(table(LABELS.set_index(index))).digest == read(LABELS).digest
    assert read(table(LABELS.set_index("a", drop=False))).digest == read(LABELS).digest
    keyed = LABELS.set_axis(pd.Index(RNG.normal(size=150), name="time"))
    assert warnings(table(keyed)) == (
        "Left out as the index: time. To keep a column, name it in --numeric or --categorical."
    )
    assert "time" in read(table(keyed), numeric=("time",)).names
    assert warnings(table(LABELS.sample(frac=0.9, random_state=0))) == ""


def test_variables_in_rows():
    transposed = GENES.T
    expected = read(GENES).digest
    transposed.to_excel("t.xlsx")
    transposed.to_parquet("t.parquet")
    described = transposed.assign(about="a long story")[["about", *transposed.columns]]
    short_header = transposed.to_csv(sep=" ", index_label=False)
    files = "t.xlsx", "t.parquet", transposed.to_csv(), described.to_csv(), short_header
    for table in (*files, transposed, transposed.reset_index()):
        assert read(table, variables_in_rows=True).digest == expected
    headless = transposed.to_csv(header=False)
    assert read(headless, variables_in_rows=True, no_header=True).digest == expected
    assert "--no-header" in warnings(headless, variables_in_rows=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g,s1,s2\nx,1,2\ny,2,1\nx,1,1\n", "lines 2 and 4 are both named 'x'"),
        ("g,s1,s2\nx,1,2\ny,2,low\n", "column 3: 'low' in row 'y' is not a number"),
    ],
)
def test_errors_in_a_transposed_table_give_its_own_places(text, message):
    with pytest.raises(InputError, match=message):
        read(text, variables_in_rows=True, numeric=("y",))


def test_a_table_that_looks_transposed_gets_advice():
    samples = GENES.T.set_axis([f"GSM{1000 + n}" for n in range(12)], axis=1)
    assert "--variables-in-rows" in warnings(samples.to_csv())
    assert "--variables-in-rows" not in warnings(GENES.T.to_csv())


def test_a_contingency_table_gets_advice():
    assert "--counts Freq" in warnings(LABELS.value_counts().rename("Freq").reset_index())
    assert read(LABELS.value_counts().to_frame(), counts="count").n_rows == 150


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_a_wide_table_is_read_as_its_frame_is(delimiter):
    cells = RNG.choice(["", " ", "a", " a ", 'b"', "c,d", "#"], (20, 300))
    cells[3, :2] = "e\nf", "g\th"
    frame = pd.DataFrame(cells).add_prefix("v")
    assert read(frame.to_csv(index=False, sep=delimiter)).digest == read(frame).digest


@pytest.mark.parametrize("header", ["a b c", "a, b, c", '"a"\t"b"\t"c"', "\ta\tb\tc"])
def test_headers_as_numpy_writes_them(header):
    np.savetxt("t.txt", NUMBERS, delimiter="\t", header=header)
    write(
        "joined.txt",
        ("# run\n# a\tb\tc\n" + NUMBERS.to_csv(sep="\t", header=False, index=False)) * 2,
    )
    assert read("t.txt").digest == read(NUMBERS).digest
    assert read("joined.txt").n_rows == 300


def test_row_names_before_a_last_column_that_is_all_na():
    dataset = read('"a" "b"\n"1" "u" NA\n"2" "v" NA\n')
    assert dataset.variables[0].states == ["u", "v"]


def test_whole_numbers_name_columns_only_as_a_series():
    text = (100 * NUMBERS).round().to_csv(index=False, header=False)
    assert "--no-header" in warnings("17,65,131\n" + text)
    assert warnings("0,1,2\n" + text) == warnings("1990,2005,2010\n" + text) == ""
