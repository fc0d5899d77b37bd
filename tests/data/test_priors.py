"""Priors as users give them: files and objects, their messages, and what a run does with them."""

import math
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import islands
from islands import InputError, InputWarning
from islands.running.checkpoints.file import read_island
from series import dynamic_frame
from support import command, contents, noisy_copy, run, summary, write


def chain(n_rows=200):
    """Return a table in which a, b and c form a chain, and d stands alone."""
    rng = np.random.default_rng(0)
    a, d = rng.integers(2, size=(2, n_rows))
    b = noisy_copy(a, rng)
    return pd.DataFrame({"a": a, "b": b, "c": noisy_copy(b, rng), "d": d}).replace(
        [0, 1], ["n", "y"]
    )


def listed(prior, frame=None, **options):
    """Return the probability of each arc, as the run would have it."""
    problem = islands.check(chain() if frame is None else frame, prior=prior, **options).problem
    names = problem.dataset.names
    found = problem.knowledge.prior
    arcs = (f"{names[parent]}>{names[child]}" for parent, child in found.arcs)
    return dict(zip(arcs, found.probabilities, strict=True))


ARCS = {"a>b": 0.8, "d>c": 0.25}
PAIRS = ARCS | {"b>a": 0.8, "c>d": 0.25}
FILES = {
    "plain": ("from,to,probability\na,b,0.8\nd,c,0.25\n", ARCS),
    "no header": ("a,b,0.8\nd,c,0.25\n", ARCS),
    "no header, and an absent name first": ("x,y,0.1\na,b,0.8\nd,c,0.25\n", ARCS),
    "decimal commas": ("From;To;Probability\r\na;b;0,8\r\nd;c;0,25\r\n", ARCS),
    "per cent": ("from,to,prob\na,b,80%\nd,c,25%\n", ARCS),
    "R's row names": ('"","to","from","prob"\n"1","b","a",0.8\n"2","c","d",2.5e-1\n', ARCS),
    "other columns": ("tf\ttarget\tpmid\tconfidence\na\tb\t123\t0.8\nd\tc\t45\t0.25\n", ARCS),
    "STRING": ("#node1\tnode2\tfusion\tcombined_score\na\tb\t0\t0.8\nd\tc\t0.1\t0.25\n", PAIRS),
    "spaces": ("gene1 gene2 weight\na b 0.8\nd c 0.25\n", PAIRS),
    "marked": ("from,to,directed,prior\na,b,FALSE,0.8\nd,c,TRUE,0.25\n", ARCS | {"b>a": 0.8}),
    "no numbers": ("from,to,pathway\na,b,x\n", {"a>b": 0.5}),
    "bare pairs": ("a,b\nd,c\n", dict.fromkeys(PAIRS, 0.5)),
    "matrix": (",b,a,d,c\na,0.8,0,,\nb,1,,,\nc,,,,\nd,NA,,,0.25\n", ARCS),
    "repeats and loops": ("from,to,weight\na,b,0.3\na,a,1\na,b,0.8\nd,c,0.25\n", ARCS),
    "an arc beside its pair": (
        "from,to,probability,directed\na,b,0.8,no\nb,a,0.1,yes\n",
        {"a>b": 0.8, "b>a": 0.1},
    ),
    "a title and a total": ("Arcs,,Values\nfrom,to,prob\na,b,0.8\nd,c,0.25\nTotal,,1.05\n", ARCS),
    "no rows": ("from,to,probability\n", {}),
}


@pytest.mark.parametrize("form", FILES)
def test_files(form):
    text, expected = FILES[form]
    assert listed(write("prior.txt", text)) == pytest.approx(expected)


def test_python_objects():
    rows = [("a", "b", 0.8), ("d", "c", 0.25)]
    frame = pd.DataFrame(rows, columns=["source", "target", "weight"])
    matrix = pd.DataFrame(np.nan, list("dcba"), list("abcd"))
    matrix.loc["a", "b"], matrix.loc["d", "c"] = 0.8, 0.25
    arcs = nx.from_pandas_edgelist(frame, edge_attr=True, create_using=nx.DiGraph)
    for prior in (rows, iter(rows), {row[:2]: row[2] for row in rows}, frame, matrix, arcs):
        assert listed(prior) == ARCS
    assert listed(nx.Graph(arcs)) == PAIRS
    assert listed([]) == {}
    assert listed([(0, 1, 0.8)], chain().to_numpy()) == {"0>1": 0.8}


HEADER = "from,to,probability\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            HEADER + "a,b,0.5\nb,c,900\n",
            {},
            "line 3: a probability is a number from 0 to 1, not '900'",
        ),
        (HEADER + "a,b,\n", {}, "line 2: .* not an empty cell"),
        (HEADER + "a,b,high\n", {}, "not 'high'"),
        (HEADER + "a,,0.5\n", {}, "every pair lacks one of its ends"),
        ("from,to,pvalue\na,b,0.01\n", {}, "has numbers under pvalue"),
        ("from,to,weight,score\na,b,0.1,0.2\n", {}, "has numbers under weight, score"),
        ("a,binds,b\nb,binds,c\n", {}, "looks like a pair"),
        (HEADER + "A,B,0.5\n", {}, r"no row .* joins two variables.*A \(a\)"),
        (HEADER + "a,b,1\nb,c,1\nc,a,1\n", {}, "--prior .* form a cycle"),
        ("one,other,prob\na,b,1\n", {}, "a -- b .* only an arc can be required"),
        (HEADER + "a,b,1\n", {"tiers": {"a": 2, "b": 1}}, "--prior .* which --tiers forbids"),
        (HEADER + "a,b,0\n", {"require": [("a", "b")]}, "a probability of 0 in --prior forbids"),
        (HEADER + "a,c,1\nb,c,1\n", {"max_parents": 1}, "--prior .* gives 'c' 2 parents"),
        (HEADER + "a,b[t-1],0.5\n", {}, "the past has no parents"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(InputError, match=message):
        listed(write("prior.csv", text), **options)


@pytest.mark.parametrize("prior", [3, ["ab"], {"a": 0.5}, [("a", "b"), ("a", "c", 0.5)], np.eye(4)])
def test_other_objects_are_refused(prior):
    with pytest.raises(InputError, match="--prior takes"):
        listed(prior)


def test_names_that_the_table_lacks_are_counted_and_likely_mistakes_get_a_warning():
    rows = [("a", "b", 0.8), ("a", "TP53", 0.9), ("d", "c", 0.4)]
    assert "Ignored 2 rows with names that are not among the variables: TP53, d" in repr(
        islands.check(chain(), prior=rows, exclude="d")
    )
    with pytest.warns(InputWarning, match=r"their case too: C \(c\)"):
        islands.learn(chain(), prior=[*rows, ("b", "C", 0.7)], epochs=1)
    with pytest.warns(InputWarning, match="cannot require .* x -> a"):
        islands.learn(chain(), prior=[*rows, ("x", "a", 1)], epochs=1)


def test_weights_given_to_require_are_sent_to_prior():
    with pytest.raises(InputError, match="Give it to --prior"):
        islands.check(chain(), require=write("arcs.csv", "from,to,weight\na,b,0.9\na,c,0\n"))


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_lags():
    frame = dynamic_frame(100)
    text = (
        "from,to,lag,probability\na,b,,0.6\na,b,1,0.2\nc,c,,0.7\nd[t-2],c,,0.9\nb,d,5,0.9\nd,a,,1\n"
    )
    assert listed(write("prior.csv", text), frame, lags=2) == {
        "a>b": 0.6,
        "a[t-1]>b": 0.2,
        "a[t-2]>b": 0.6,
        "c[t-1]>c": 0.7,
        "c[t-2]>c": 0.7,
        "d[t-2]>c": 0.9,
        "d>a": 1,
    }
    assert listed([("c[t-4]", "d", 1)], frame, lags="auto") == {"c[t-4]>d": 1}
    with pytest.raises(InputError, match="at lag 4"):
        listed([("c[t-4]", "d", 1)], frame, lags=1)


def test_the_data_overrule_a_weight_but_not_a_constraint():
    def pairs(prior):
        return {"".join(sorted(arc)) for arc in islands.learn(chain(), prior=prior, epochs=1).arcs}

    assert pairs([("a", "b", 1e-6), ("b", "a", 1e-6), ("a", "d", 0.6)]) == {"ab", "bc"}
    assert pairs([("a", "d", 0.999)]) == {"ab", "bc", "ad"}
    assert pairs([("a", "b", 0), ("b", "a", 0), ("d", "a", 1)]) == {"ac", "bc", "ad"}


def test_a_constant_gets_no_arc_from_a_weight():
    result = islands.learn(chain().assign(d="y"), prior=[("d", "a", 0.99)], epochs=1)
    assert result.children("d") == []


@pytest.mark.parametrize("arcs", [[("a", "b"), ("b", "c")], [("b", "a"), ("c", "b")]])
def test_a_weight_picks_among_equivalent_graphs_and_only_a_constraint_directs(arcs):
    weighted = dict.fromkeys(arcs, 0.9)
    resampled = islands.bootstrap(chain(), prior=weighted, epochs=1, replicates=2)
    for result in (islands.learn(chain(), prior=weighted, epochs=1), resampled):
        assert result.arcs == result.undirected == arcs
        assert result.effects["prior"].tolist() == [0.9, 0.9]
    for prior in (dict.fromkeys(arcs, 1), {arc[::-1]: 0 for arc in arcs}):
        result = islands.learn(chain(), prior=prior, epochs=1)
        assert (result.arcs, result.undirected) == (arcs, [])


def test_tiers_direct_a_certain_pair():
    prior = nx.Graph([("a", "d", {"probability": 1})])
    assert ("d", "a") in islands.learn(chain(), prior=prior, tiers={"d": 1, "a": 2}, epochs=1).arcs


def test_replicates_are_weighted():
    result = islands.bootstrap(chain(), prior=[("d", "a", 0.999)], epochs=1, replicates=3)
    assert result.strength.set_index(["from", "to"]).loc[("d", "a"), "strength"] == 1


def test_score(capsys):
    chain().to_csv("t.csv", index=False)
    arcs = write("arcs.csv", "from,to\na,b\nb,c\n")
    prior = write("prior.csv", HEADER + "a,b,0.8\nc,d,0.1\n")
    expected = islands.score("t.csv", arcs).score + math.log(4) + math.log(0.8 / 0.2)
    assert command(capsys, "score", "t.csv", arcs, "--prior", prior) == f"MDL {expected:.4f}\n"
    assert islands.learn("t.csv", prior=prior, epochs=1).score == pytest.approx(expected)
    with pytest.raises(InputError, match="has a -> b, which --prior forbids"):
        islands.score("t.csv", arcs, prior=[("a", "b", 0)])
    with pytest.raises(InputError, match="lacks b -> a, which --prior requires"):
        islands.score("t.csv", arcs, prior=[("b", "a", 1)])


def test_a_run_resumes_exactly_without_its_priors_file(hard_table):
    rng = np.random.default_rng(0)
    names = pd.read_csv(hard_table, nrows=0).columns
    prior = pd.DataFrame(rng.choice(names, (3000, 2)), columns=["from", "to"])
    prior.assign(probability=rng.random(3000).round(1) * 0.9).to_csv("prior.csv", index=False)
    for out, epochs in (("whole", 5), ("broken", 2)):
        run(hard_table, "--prior", "prior.csv", "--out", out, "--epochs", epochs, ranks=2)
    scored = islands.score(hard_table, "whole", prior="prior.csv")
    assert scored.score == pytest.approx(summary("whole")["score"])
    Path("prior.csv").unlink()
    run("--resume", "broken", "--epochs", 5, ranks=2)
    for rank in range(2):
        states = (read_island(Path(out, "checkpoint.h5"), rank) for out in ("broken", "whole"))
        np.testing.assert_equal(*states)
    assert contents("broken")["arcs.csv"] == contents("whole")["arcs.csv"]


def test_a_run_continues_only_under_the_same_prior(capsys):
    chain().to_csv("t.csv", index=False)
    islands.learn("t.csv", prior=[("a", "b", 0.8), ("d", "c", 0)], out="run", epochs=1)
    assert summary()["settings"]["prior"] == "the given prior"
    same = write("same.csv", HEADER + "d,c,0\na,b,0.8\nx,y,0.3\n")
    command(capsys, "run", "t.csv", "--prior", same, "--out", "run", "--epochs", 2)
    Path(same).unlink()
    command(capsys, "run", "--resume", "run", "--max-parents", 3, "--epochs", 3)
    assert summary()["epochs"] == 3
    for prior in (None, [("a", "b", 0.7), ("d", "c", 0)]):
        with pytest.raises(InputError, match="the probabilities given by --prior differ"):
            islands.learn("t.csv", prior=prior, out="run", epochs=4)
