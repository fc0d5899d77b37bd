"""Nothing that a user has made or changed is lost, and our own files leave no copies."""

import shutil
from pathlib import Path

import pytest

import islands
from islands.common import files
from support import command, write


def kept():
    return {str(path): path.read_text() for path in Path().rglob("*.kept*")}


@pytest.mark.parametrize(
    ("arguments", "stem", "suffix"),
    [(("export", "run", "truth.bif"), "truth", "bif"), (("report", "run"), "run/report", "html")],
)
def test_an_export_or_report_keeps_the_users_file(table, capsys, arguments, stem, suffix):
    islands.learn(table, out="run", epochs=1)
    path = Path(write(f"{stem}.{suffix}", "mine"))
    command(capsys, *arguments)
    islands.learn(table, out="run", epochs=2)
    command(capsys, *arguments)
    assert kept() == {f"{stem}.kept.{suffix}": "mine"}
    write(path, edited := path.read_text() + "my remark")
    command(capsys, *arguments)
    assert kept() == {f"{stem}.kept.{suffix}": "mine", f"{stem}.kept-2.{suffix}": edited}
    assert "my remark" not in path.read_text()


def test_a_run_keeps_the_users_files_and_says_so(table, capsys):
    write("columns.txt", "my columns")
    write("status.json", "{}")
    islands.learn(table, out=".", epochs=1)
    write("arcs.csv", "from,to\nmy,arc\n")
    islands.learn(table, out=".", epochs=3)
    assert kept() == {
        "columns.kept.txt": "my columns",
        "status.kept.json": "{}",
        "arcs.kept.csv": "from,to\nmy,arc\n",
    }
    assert capsys.readouterr().err.count("it is kept as") == 3


def test_a_folder_without_stamps_is_recognised_by_its_checkpoint(table):
    islands.learn(table, out="old", epochs=1)
    shutil.copytree("old", "run", ignore=shutil.ignore_patterns(".*"))
    write("run/cpdag.csv", "edited")
    islands.learn(table, out="run", epochs=3)
    assert kept() == {"run/cpdag.kept.csv": "edited"}


def test_only_our_own_file_is_removed():
    files.write_text(Path("ours.csv"), "ours")
    for name in ("ours.csv", write("theirs.csv", "theirs"), "absent.csv"):
        files.remove(Path(name))
    assert [path.name for path in Path().iterdir()] == ["theirs.kept.csv"]


@pytest.mark.parametrize("n_renames", [0, 1, 2])
def test_a_write_that_dies_at_any_step_leaves_a_file_that_is_still_ours(monkeypatch, n_renames):
    files.write_text(Path("file.txt"), "first")
    renames = [Path.replace] * n_renames
    with monkeypatch.context() as patched, pytest.raises(IndexError):
        patched.setattr(Path, "replace", lambda *paths: renames.pop()(*paths))
        files.write_text(Path("file.txt"), "second")
    files.write_text(Path("file.txt"), "third")
    assert kept() == {}
