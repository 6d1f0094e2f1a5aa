import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import wineeval
from tests.protocol.tables import noise
from tests.running import digests, evaluate, trials
from wineeval.engine import sparing
from wineeval.engine.heats import plan_heats
from wineeval.engine.setup import Supplied, resolve
from wineeval.experiment import FRAME, Experiment
from wineeval.store.writer import RunWriter

GRID = {"models": "dummy,logistic,gnb,tree,blend", "balance": "none,under,prior", "sort": "roc_auc"}


def signal(rows, above=1.0):
    table = noise(np.zeros(rows))
    luck = np.random.default_rng(5).normal(size=rows)
    return table.assign(y=table["x0"] + table["x1"] + luck > above)


class Counts(LogisticRegression):
    def fit(self, x, y):
        print(len(y))
        return super().fit(x, y)


def test_finalists_have_the_full_runs_predictions_and_the_dropped_no_score(cli):
    full, raced = (evaluate(signal(1500), **GRID, race=race) for race in (False, True))
    board = raced.leaderboard().set_index(["model", "balance"])
    dropped = board.query("status == 'dropped'")
    assert dropped.loc["tree", "note"].str.contains("clearly behind on").all()
    assert dropped.filter(regex="auc|f1|accuracy|fit_s").isna().all(axis=None)
    finalists = {k: v for k, v in digests(raced).items() if v and k != "blend"}
    assert {"logistic", "logistic/prior", "dummy"} <= finalists.keys()
    assert finalists.items() <= digests(full).items()
    assert raced.recommendation().expected == pytest.approx(
        full.recommendation().expected, abs=0.01
    )
    shown = cli("report", raced.path)
    assert (shown.code, f"The race dropped {len(dropped)} trials" in shown.err) == (0, True)
    assert not wineeval.compare(full, raced).regressed
    assert wineeval.fit(raced, quiet=True).predict(signal(10)).shape[0] == 10


@pytest.mark.parametrize(
    ("options", "is_spared"),
    [({}, True), ({"sort": "macro_f1"}, False), ({"balance": "none,weights,over,smote"}, False)],
)
def test_costly_fits_are_spared_a_balancing_that_helps_no_quick_one(options, is_spared):
    options = {"models": "logistic,gnb,forest", "balance": None, "sort": "roc_auc"} | options
    run = evaluate(signal(600), **options, set={"forest": {"n_estimators": 10}}, race=True)
    spared = [name for name, trial in trials(run).items() if "quicker models" in trial.note]
    assert ("forest/smote" in spared) == bool(spared) == is_spared
    assert all(trials(run)[name].status == "dropped" and "/" in name for name in spared)


class NeedsBalance(LogisticRegression):
    """It ranks backwards unless the classes are even."""

    def fit(self, x, y):
        super().fit(x, y)
        self.coef_ *= 1 if np.mean(y) == 0.5 else -1
        return self


def test_a_balancing_that_helps_the_quick_fits_reaches_the_costly_ones():
    models = {name: NeedsBalance() for name in "abc"} | {"forest": "forest"}
    run = evaluate(signal(600), models=models, balance=None, sort="roc_auc", race=True)
    notes = {name: trial.note for name, trial in trials(run).items()}
    assert "quicker models" not in notes["forest/under"]
    assert "quicker models" in notes["forest/weights"]


def test_a_large_table_is_raced_by_rows_and_no_fold_is_fitted_twice():
    models = {"counts": Counts(), "tree": "tree", "gnb": "gnb"}
    run = evaluate(signal(10_000), models=models, sort="roc_auc", race=True)
    sizes = list(map(int, (run.path / "workers.log").read_text().split()))
    assert sizes == pytest.approx([2000] + [8000] * 5, abs=5)
    assert trials(run)["tree"].note == "it was clearly behind on 1 fold"


def test_a_holdouts_rows_pick_no_finalist():
    experiment = Experiment(data=FRAME, target="y", models="gnb", holdout=0.3)
    setup = resolve(experiment, Supplied({"data": signal(500)}))
    [heat] = plan_heats(setup)
    assert np.isin([*heat.tested, *heat.folds[0].train], setup.folds[0].train).all()
    run = evaluate(signal(1500), **GRID, holdout=0.3, race=True)
    assert trials(run)["blend"].ok
    assert trials(run)["tree/under"].status == "dropped"


@pytest.mark.parametrize("kept", [0, 1, 8])
def test_an_interrupted_race_is_resumed(monkeypatch, kept):
    signal(1500).to_csv("t.csv", index=False)
    whole, add = evaluate("t.csv", target="y", **GRID, race=True), RunWriter.add

    def add_until_interrupted(writer, result):
        if len(writer.trials) == kept:
            raise KeyboardInterrupt
        add(writer, result)

    with monkeypatch.context() as patched:
        patched.setattr(RunWriter, "add", add_until_interrupted)
        with pytest.raises(KeyboardInterrupt):
            evaluate("t.csv", target="y", **GRID, race=True, out="cut")
    resumed = wineeval.evaluate(resume="cut", quiet=True)
    assert digests(resumed) == digests(whole)
    assert resumed.recommendation().expected == whole.recommendation().expected


def test_check_refits_a_races_finalists_so_that_a_loss_is_not_dropped():
    base = evaluate(signal(1500), **GRID, race=True)
    same = wineeval.check(base, quiet=True)
    assert (same.regressed, digests(same.run)) == (False, digests(base))
    spoilt = {"logistic": {"C": 1e-6, "l1_ratio": 1, "solver": "liblinear"}}
    assert wineeval.check(base, set=spoilt, max_drop=0.05, quiet=True).regressed


def test_a_time_limit_drops_a_model_that_never_ends(monkeypatch):
    shutil.copy(Path(__file__).with_name("trouble.py"), "trouble.py")
    monkeypatch.syspath_prepend(Path.cwd())
    run = evaluate(signal(300), models="gnb,w=trouble:Waits", time_limit=20, jobs=2)
    assert [(t.status, t.note) for t in run.trials] == [
        ("ok", ""),
        ("dropped", "the time limit left no room for it"),
    ]


def test_a_time_limit_that_nothing_meets_is_named():
    with pytest.raises(wineeval.InputError, match=r"no model finished within --time-limit 0\.001"):
        evaluate(signal(300), models="gnb,tree", time_limit=0.001)


def test_only_a_long_full_run_names_the_flags(cli, monkeypatch):
    words = "run --models gnb --balance none"
    assert "--race" not in cli(words).err
    monkeypatch.setattr(sparing, "_LONG_SECONDS", 0)
    said = cli(words).err.partition("fitting")[0]
    assert "--race" in said
    assert "--time-limit" in said
    assert "over a minute" not in cli(words, "--race").err


def test_a_run_that_proves_long_says_so_once(monkeypatch):
    setup = resolve(Experiment(models="gnb"), Supplied())
    said, clock = [], iter([0, 5, 20, 30, 40])
    monkeypatch.setattr(sparing, "time", SimpleNamespace(monotonic=clock.__next__))
    watch = sparing.long_run_watch(setup, setup.trials, 1, said.append)
    counts = [(watch(share), len(said))[1] for share in (0.001, 0.5, 0.1, 0.1)]
    assert (counts, "5 minutes" in said[0]) == ([0, 0, 1, 1], True)


def test_even_classes_are_not_balanced_unless_that_is_asked(monkeypatch):
    table = signal(1000, above=0)
    run = evaluate(table, models="gnb", balance=())
    assert {(t.status, t.note) for t in run.trials[1:]} == {
        ("skipped", "the classes are already even")
    }
    assert all(t.ok for t in evaluate(table, models="gnb", balance="none,under").trials)
    assert all(t.ok for t in evaluate(signal(1000, above=0.3), models="gnb", balance=()).trials)
    assert not wineeval.check(run, quiet=True).regressed
    with monkeypatch.context() as patched:
        patched.setattr(sparing, "_EVEN", 2)
        older = evaluate(table, models="gnb", balance=())
    assert all(t.ok for t in older.trials)
    assert not wineeval.compare(older, run).regressed
    assert not wineeval.check(older, quiet=True).regressed
    assert wineeval.fit(older, "gnb/smote", quiet=True).features == ["x0", "x1", "x2"]
