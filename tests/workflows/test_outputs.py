"""Nothing of the user's is lost, and what qualifies a score stays with it."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.protocol.tables import noise
from tests.running import BENCH, evaluate
from wineeval.experiment import FORMATS

QUICK = "--models gnb --balance none"


@pytest.mark.parametrize("name", ["curves.json", "run.json", "predictions.parquet", "workers.log"])
def test_only_what_a_run_wrote_is_replaced(cli, name):
    Path("a").mkdir()
    Path("a", name).write_text('{"mine": 1}')
    result = cli(f"run {QUICK} --out a --overwrite")
    assert (result.code, name in result.err) == (2, True)
    assert Path("a", name).read_text() == '{"mine": 1}'


def test_overwriting_takes_the_old_log_but_not_curves_that_the_run_never_had(cli):
    cli(f"run {QUICK} --out a")
    Path("a/workers.log").write_text("old")
    assert cli(f"run {QUICK} --out a --overwrite").code == 0
    assert not Path("a/workers.log").exists()
    Path("a/curves.json").write_text("mine")
    assert cli(f"run {QUICK} --out a --overwrite").code == 2


@pytest.mark.parametrize(
    "words",
    [
        "check b.json --junit b.json",
        "check a --junit a/../a/run.json",
        "check a --junit t.csv",
        "check a --out a --overwrite",
        "compare a b.json --junit link.json",
        "fit a --out t.csv --overwrite",
        "fit b.json --out b.json --overwrite",
    ],
)
def test_no_output_may_name_an_input(cli, words):
    noise([0, 1] * 20).to_csv("t.csv", index=False)
    cli(f"run t.csv --target y {QUICK} --out a")
    shutil.copy("a/run.json", "b.json")
    Path("link.json").symlink_to("b.json")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    result = cli(words)
    assert (result.code, "which this command reads" in result.err) == (2, True), result.err
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
@pytest.mark.parametrize(("words", "code"), [(QUICK, 0), ("--folds 1", 2)])
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_a_standard_error_that_cannot_be_written_changes_no_exit_code(words, code, redirection):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *BENCH, *words.split()]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONUNBUFFERED": ""})
    assert (done.returncode, b"gnb" in done.stdout) == (code, not code)


def test_a_decision_goes_wherever_the_scores_go(cli):
    people = noise(np.random.default_rng(0).random(60) < 0.5).rename_axis("patient").reset_index()
    visits = people.loc[people.index.repeat(6)].reset_index(drop=True)
    visits[["x0", "x1", "x2"]] += np.random.default_rng(1).normal(0, 0.05, (360, 3))
    visits.to_csv("t.csv", index=False)
    run = evaluate("t.csv", target="y", models="tree", out="a")
    assert "patient" in run.leaderboard()["decisions"][0]
    for words in ("report a", "report a --columns model,accuracy", "report a a", "compare a a"):
        for format in FORMATS:
            assert "patient" in cli(f"{words} --format {format}").out, (words, format)
    assert "patient" in cli("compare a a --format junit").out
    assert "grouped by patient" in run.report()


def test_a_run_that_can_fit_nothing_that_was_named_is_bad_input(cli):
    result = cli("run --models default,linear")
    assert (result.code, "--kind" in result.err, Path("results").exists()) == (2, True, False)
