import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import wineeval
from tests.protocol.tables import noise
from tests.running import evaluate

FORMATS = sorted(run.parent for run in Path(__file__).parent.glob("formats/*/run"))


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_what_every_release_stored_opens_whole(folder, cli):
    run, expected = wineeval.load_run(folder / "run"), pd.read_csv(folder / "leaderboard.csv")
    found = run.leaderboard(metrics="mcc")
    for column in ("model", "balance", "status", "accuracy", "macro_f1", "mcc", "fit_s"):
        pd.testing.assert_series_equal(found[column], expected[column])
    assert "by epoch" in run.report("html")
    assert all(cli("report", path).code == 0 for path in folder.glob("throughput.json"))
    assert cli("check --data", folder / "table.csv", folder / "run", "--max-drop", "0.2").code == 0


def test_a_stored_suite_opens_whole(cli):
    folder = FORMATS[1] / "suite"
    assert cli("report --format csv", folder).out == (folder / "ranks.csv").read_text()


def test_predictions_hold_the_users_rows_and_labels():
    table = noise(["01", "None", None, "1"] * 15)
    predictions = evaluate(table, models="gnb", repeats=2).predictions()
    assert list(predictions)[:7] == [
        "model",
        "balance",
        "repeat",
        "fold",
        "row",
        "truth",
        "prediction",
    ]
    assert predictions["truth"].tolist() == table["y"][predictions["row"]].tolist()
    assert sorted(predictions["row"]) == sorted([*table["y"].dropna().index] * 2)


def edit(change):
    def damage(folder):
        stored = json.loads((folder / "run.json").read_text())
        change(stored)
        (folder / "run.json").write_text(json.dumps(stored))

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "run.json").write_text('{"format_version": 1, "exp'), "damaged"),
        (lambda folder: (folder / "run.json").write_text("[]"), "damaged"),
        (lambda folder: (folder / "run.json").unlink(), "does not exist"),
        (lambda folder: (folder / "predictions.parquet").write_bytes(b"PAR1"), "damaged"),
        (lambda folder: (folder / "predictions.parquet").unlink(), "no predictions"),
        (edit(lambda stored: stored.update(format_version=99)), "newer than this wineeval"),
        (edit(lambda stored: stored.pop("data")), "damaged"),
        (edit(lambda stored: stored["trials"][0].update(scores={})), "lacks a score"),
        (edit(lambda stored: stored["trials"][0].update(digest="0")), "differs from its digest"),
    ],
)
def test_a_damaged_or_newer_run_gets_one_clear_line(red_run, cli, damage, message):
    shutil.copytree(red_run.path, "a")
    damage(Path("a"))
    result = cli("report a --metrics mcc")
    assert (result.code, result.err.count("\n"), message in result.err) == (2, 1, True), result.err


def test_a_run_is_never_overwritten_unasked_and_other_files_stay(cli):
    Path("a").mkdir()
    Path("a/notes.txt").write_text("mine")
    assert cli("run --models gnb --out a").code == 0
    before = Path("a/run.json").read_bytes()
    assert "already holds a run" in cli("run --models tree --out a").err
    assert cli("run --models tre --out a --overwrite").code == 2
    assert Path("a/run.json").read_bytes() == before
    assert cli("run --models tree --out a --overwrite").code == 0
    assert sorted(path.name for path in Path("a").iterdir()) == [
        "notes.txt",
        "predictions.parquet",
        "run.json",
    ]


def test_run_json_alone_gives_the_leaderboard(red_run):
    shutil.copy(red_run.path / "run.json", "baseline.json")
    pd.testing.assert_frame_equal(
        wineeval.load_run("baseline.json").leaderboard(), red_run.leaderboard()
    )
