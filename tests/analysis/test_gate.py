import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.ensemble import ExtraTreesClassifier

import wineeval
from tests.running import ROOT, evaluate
from wineeval.analysis.slowdown import judge_times, judge_turns
from wineeval.data.wine import load_wine
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.listener import Listener
from wineeval.engine.reseeding import RESEEDS, reseeded_scores
from wineeval.engine.setup import Supplied, resolve
from wineeval.experiment import Execution

GRID = {"models": "tree,logistic", "balance": "none,over", "bins": "5"}


@pytest.fixture
def base():
    return evaluate("red", out="base", **GRID)


def verdicts(result):
    return result.table.set_index("trial")["verdict"].to_dict()


def edited(change):
    stored = json.loads(Path("base/run.json").read_text())
    change(stored)
    Path("edited.json").write_text(json.dumps(stored))


def test_unchanged_and_reseeded_code_passes_and_any_difference_is_reported(base, cli):
    same = cli("check base --format markdown")
    assert (same.code, "No prediction changed" in same.out) == (0, True)
    reseeded = cli("check base --model-seed 1 --format markdown")
    assert (reseeded.code, "Predictions changed in 3 of 4 trials" in reseeded.out) == (0, True)
    assert (
        cli("check base --model-seed 1 --max-drop 0").code
        + cli("compare latest base --max-drop 0").code
        >= 1
    )


def test_a_loss_fails_in_every_form_and_a_gain_does_not(base, cli):
    result = cli("check base --set logistic.C=1e-4 --out new --junit j.xml --format csv")
    assert result.code == 1
    assert (verdicts(result)["logistic"], verdicts(result)["tree"]) == ("worse", "same")
    failed = [
        c.get("name")
        for c in ElementTree.parse("j.xml").iter("testcase")
        if c.find("failure") is not None
    ]
    assert "logistic" in failed
    assert "tree" not in failed
    assert "**worse**" in cli("compare base new --format markdown").out
    assert cli("compare base new --max-drop 0.5").code == 0
    assert cli("compare base new --metric log_loss").code == 1
    gain = cli("compare new base --format csv")
    assert (gain.code, verdicts(gain)["logistic"]) == (0, "better")
    wineeval.assert_no_regression("base", quiet=True)
    with pytest.raises(AssertionError, match=r"logistic\s+worse"):
        wineeval.assert_no_regression("base", set={"logistic.C": 1e-4}, quiet=True)


def test_check_finds_a_loss_that_two_runs_leave_in_doubt(cli):
    load_wine("white")[::12].to_csv("few.csv", index=False)
    evaluate("few.csv", target="quality", bins="5", models="logistic", balance="none", out="base")
    checked = cli("check base --set logistic.C=0.012 --out new --format markdown")
    assert (checked.code, "over 9 seeds it is" in checked.out) == (1, True)
    assert "1 trial in doubt x 8 more seeds" in checked.err
    compared = cli("compare base new --format markdown")
    assert (compared.code, "may be real" in compared.out) == (0, True)
    assert "in doubt" not in cli("check base").err


class OwnSeed:
    def __init__(self, seed):
        self.forest = ExtraTreesClassifier(3, random_state=seed)

    def fit(self, x, y):
        self.forest.fit(x, y)

    def predict(self, x):
        return self.forest.predict(x)


@pytest.mark.parametrize(
    ("make", "is_reseeded"),
    [(lambda seed: ExtraTreesClassifier(3, random_state=seed), True), (OwnSeed, False)],
)
def test_a_change_of_a_fixed_seed_does_not_pass_for_a_certain_loss(make, is_reseeded):
    table = load_wine("white")[::12]
    models = {f"m{seed}": make(seed) for seed in range(8)}
    options = {"target": "quality", "bins": "5", "balance": "none"}
    ranked = evaluate(table, models=models, **options).leaderboard()["model"].tolist()
    base = evaluate(table, models={"m": models[ranked[0]]}, **options)
    verdict = wineeval.check(base, models={"m": models[ranked[-1]]}, quiet=True)
    assert not verdict.regressed
    assert ("over 9 seeds" in verdict.render()) == is_reseeded
    assert ("may be real" in verdict.render()) != is_reseeded


def test_the_run_of_a_check_remembers_its_table_and_models():
    base = evaluate(
        load_wine("red"), target="quality", models=ExtraTreesClassifier(3), balance="none"
    )
    again = wineeval.check(wineeval.check(base, quiet=True).run, quiet=True)
    assert again.table()["identical"].tolist() == [True]


def test_further_seeds_score_as_runs_with_those_model_seeds():
    grid = {"models": "tree,ann2", "balance": "smote,prior", "epochs": 2, "repeats": 2}
    record = evaluate("red", model_seed=2, **grid)
    setup = resolve(record.experiment, Supplied())
    with Evaluator(Execution(), Listener()) as evaluator:
        found = reseeded_scores(evaluator, setup, setup.trials)
    for trial in evaluate("red", model_seed=5, **grid).trials:
        assert found[trial.id][2] == trial.scores
        assert len({scores["macro_f1"].value for scores in found[trial.id]}) == RESEEDS


def test_missing_and_newly_failed_trials_fail_and_new_ones_do_not(base, cli):
    edited(lambda stored: stored["trials"].pop())
    missing, new = (
        cli("compare base edited.json --format csv"),
        cli("compare edited.json base --format csv"),
    )
    assert (missing.code, verdicts(missing)["logistic/over"]) == (1, "missing")
    assert (new.code, verdicts(new)["logistic/over"]) == (0, "new")
    edited(lambda stored: stored["trials"][0].update(status="failed", note="boom", scores={}))
    failed = cli("compare base edited.json")
    assert (failed.code, "failed: boom" in failed.out) == (1, True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "the folds differ (--seed 0 -> 1)"),
        ({"copies": "split"}, "--copies auto -> split"),
        ({"drop": "pH"}, "the features differ: pH"),
        ({"bins": "6"}, "the target differs in its classes"),
    ],
)
def test_other_data_or_folds_cannot_be_compared(base, cli, change, message):
    evaluate("red", out="new", **GRID | change)
    result = cli("compare base new")
    assert (result.code, message in result.err) == (2, True), result.err


def test_stored_timings_fail_only_when_asked_and_allow_for_the_machine(base, cli):
    def times(seconds, machine):
        def change(stored):
            stored["provenance"]["versions"]["numpy"] = str(seconds)
            for trial in stored["trials"]:
                trial["fits"]["calibration_s"] = [machine] * 5
                trial["fits"]["fit_s"] = [seconds + fold / 1000 for fold in range(5)]

        return change

    edited(times(1.0, 1.0))
    Path("edited.json").rename("old.json")
    edited(times(1.5, 1.0))
    told = cli("compare old.json edited.json --format markdown")
    assert (told.code, "x1.50" in told.out, "numpy 1.0 -> 1.5" in told.out) == (0, True, True)
    gated = cli("compare old.json edited.json --gate speed")
    assert (gated.code, "4 slower" in gated.out) == (1, True)
    assert cli("compare old.json edited.json --gate speed --max-slowdown 1.6").code == 0
    edited(times(1.5, 1.5))
    assert cli("compare old.json edited.json --gate speed").code == 0


def test_a_slowdown_needs_both_size_and_evidence():
    old = [1 + index / 100 for index in range(20)]
    assert judge_times(old, [1.3 * t for t in old], 1.15).is_real
    assert not judge_times(old, [1.1 * t for t in old], 1.15).is_real
    assert not judge_times([1, 5], [2, 9], 1.15).is_real


def test_turns_are_judged_by_their_median_and_a_sign_test():
    for slower in range(21, 41):
        found = judge_turns([1.3] * slower + [0.5] * (40 - slower), 1.15)
        assert found.ratio == 1.3
        assert found.is_real == (binomtest(slower, 40, alternative="greater").pvalue < 0.01)
    assert not judge_turns(np.linspace(1.05, 1.2, 40), 1.15).is_real


def test_update_accepts_a_new_baseline(base, cli):
    shutil.copy("base/run.json", "baseline.json")
    for baseline in ("baseline.json", "base"):
        assert cli(f"check {baseline} --set logistic.C=1e-4 --update").code == 0
        assert wineeval.check(baseline, quiet=True).table()["identical"].all()
    assert cli("report base --metrics mcc").code == 0
    assert cli("check baseline.json --data white").code == 2
    assert cli("check baseline.json --data white --update").code == 0
    assert wineeval.load_run("baseline.json").data.name == "white"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflow_to_copy_passes_actionlint():
    done = subprocess.run(
        ["actionlint", ROOT / "docs/wineeval.yml"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "")


def test_a_config_files_own_folder_is_not_overwritten_by_check(cli):
    Path("c.toml").write_text('models = ["tree"]\nbalance = ["none"]\nout = "a"\noverwrite = true')
    assert cli("run --config c.toml").code == 0
    before = Path("a/run.json").read_bytes()
    assert cli("check a --config c.toml --model-seed 1").code == 0
    assert Path("a/run.json").read_bytes() == before
