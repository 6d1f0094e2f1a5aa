import json
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wineeval
from tests.analysis.test_gate_changes import baseline, shop
from tests.running import ROOT, commit_everything, git
from wineeval.analysis.segments import Series
from wineeval.experiment import FORMATS
from wineeval.protocol.metrics import find_metric
from wineeval.protocol.scoring import score
from wineeval.store.history import Revision, add_entry, read_history

STORED = ROOT / "tests/store/formats/2"


def commit(subject):
    git(f"commit --allow-empty -m {subject}")
    return git("rev-parse HEAD").decode().strip()


def record(runs):
    """Each as a commit of its own, and the last first."""
    for number, run in reversed(list(enumerate(runs))):
        add_entry("h", run, Revision(f"c{number}", "", "", number + 1), run.data.name)
    return wineeval.history("h").tables["steps"]


def timed(run, seconds):
    fits = {"fit_s": [seconds] * 5, "predict_s": [0] * 5, "calibration_s": [1] * 5}
    return replace(run, trials=[replace(trial, fits=trial.fits | fits) for trial in run.trials])


def shifts(values, noise=1.0):
    def limit(left, right, piece):
        return 4 * noise * np.sqrt(1 / len(left) + 1 / len(right))

    found = Series(values, np.full(len(values) - 1, 4 * noise * np.sqrt(2)), limit).shifts()
    return [(shift.first, shift.last) for shift in found]


def test_steps_and_slides_are_told_from_noise_and_from_each_other():
    noise = np.random.default_rng(0).normal(size=60)
    places = np.arange(60)
    assert shifts(noise) == []
    assert shifts(noise + 9 * (places == 59)) == [(59, 59)]
    assert shifts(noise + 4 * (places >= 20) + 4 * (places >= 40)) == [(20, 20), (40, 40)]
    [(first, last)] = shifts(noise + np.clip(places - 20, 0, 20) / 2)
    assert (abs(first - 21) <= 3, abs(last - 40) <= 3) == (True, True)


def test_a_history_names_the_commits_of_new_data_and_of_a_bug_in_every_format(cli):
    baseline(shop()[:600], metrics="recall")
    commit_everything()
    commits = []
    for subject, more in (("fine", ""), ("refresh", ""), ("<b>bug", "--set logistic.C=1e-5")):
        if subject == "refresh":
            shop().to_csv("t.csv", index=False)
            git("add t.csv")
        commits.append(commit(subject))
        assert cli(f"check base.json --record h {more}").code == bool(more)
    rows = cli("history h --format csv").table
    assert rows["commit"].tolist() == commits
    latest = wineeval.load_run("latest").leaderboard()
    for name in ("macro_f1", "recall", "recall_low"):
        assert rows[name].iloc[-1] == pytest.approx(latest[name][0])
    assert rows["step"].fillna("").str.partition(",")[0].tolist() == ["", "new data", "worse"]
    for format in FORMATS:
        shown = cli(f"history h --format {format}")
        assert (shown.code, all(each[:8] in shown.out for each in commits)) == (0, True)
    assert "<b>bug" not in cli("history h --format html").out
    assert cli("history h --plots p").code == 0
    assert [path.name for path in Path("p").iterdir()] == ["history-1-logistic.png"]


def test_a_slide_is_found_though_no_commit_is_worse_than_the_last():
    run = timed(baseline(shop(1500)), 1)
    [trial] = run.trials
    predictions = run.predictions_of(trial)
    metrics = [find_metric(name, run.data.target) for name in run.metrics]
    output = predictions.outcome.output
    answers, order = output.prediction, np.arange(1500) * 7 % 1500
    runs = [run] * 3
    for number in range(1, 16):
        worse = predictions.answered(
            replace(output, prediction=np.where(order < 10 * number, 1 - answers, answers))
        )
        spoilt = replace(trial, digest=str(number), scores=score(worse, metrics))
        runs.append(replace(run, trials=[spoilt]))
    for old, new in pairwise(runs):
        assert not wineeval.compare(old, new).regressed
    step = record(runs).query("measure == 'macro_f1'").squeeze()
    assert (step["change"], step["commit"] in ("c3", "c4"), step["until"]) == ("worse", True, "c17")


def test_a_lasting_slowdown_is_marked_and_one_busy_run_is_not():
    run = baseline(shop(200))
    seconds = np.exp(np.random.default_rng(0).normal(0, 0.05, 20)) * (1 + (np.arange(20) >= 12) / 2)
    seconds[5] *= 3
    steps = record([timed(run, each) for each in seconds])
    assert steps[["commit", "change"]].to_numpy().tolist() == [["c12", "slower"]]


def test_branches_merge_without_conflict_and_tables_stay_apart(cli):
    baseline(shop(200))
    commit_everything()
    start = commit("start")
    for branch, more in (("one", ""), ("two", "--data other.csv --update")):
        git(f"checkout -b {branch} {start}")
        shop(200, 1).replace("yes", "ja").to_csv("other.csv", index=False)
        assert cli(f"check base.json --record h {more}").code == 0
        git("add h")
        commit(branch)
    git("merge one -m merged")
    report = wineeval.history("h")
    assert report.tables["history"]["table"].tolist() == ["t.csv", "other.csv"]
    assert report.tables["steps"].empty


def test_bad_folders_get_one_line_and_a_run_outside_git_is_recorded(cli):
    baseline(shop(200))
    for words, message in (
        ("history h", "no folder"),
        ("history .", "no recorded run"),
        ("check base.json --record t.csv", "cannot make"),
    ):
        done = cli(words)
        assert (done.code, done.err.count("\n"), message in done.err) == (2, 1, True)
    assert cli("check base.json --record h").code == cli("history h").code == 0
    [file] = Path("h").iterdir()
    assert cli("check", file).code == 0
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    assert "newer than this wineeval" in cli("history h").err
    file.write_text("{")
    assert f"{file} is damaged" in cli("history h").err


def test_a_stored_history_opens_whole_and_its_sketch_still_matches(cli):
    found, expected = (
        cli("history --format csv", STORED / "history").table,
        pd.read_csv(STORED / "history.csv"),
    )
    pd.testing.assert_frame_equal(found[expected.columns], expected)
    shutil.copy(read_history(STORED / "history")[0].run.file, "base.json")
    pd.read_csv(STORED / "history-table.csv")[1:].to_csv("t.csv", index=False)
    assert "1 row removed (now 119)." in cli("check base.json --format markdown").out
