import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression

import wineeval
from tests.running import digests, evaluate, scores, trials
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.listener import Listener
from wineeval.engine.reseeding import reseeded_scores
from wineeval.engine.setup import Supplied, resolve
from wineeval.experiment import FRAME, Execution, Experiment
from wineeval.protocol.trial_id import TrialId

NUMBERS = {"models": "linear,tree,blend", "set": {"tree.max_depth": 3}}
CLASSES = {"models": "logistic,tree,svm,blend", "set": {"tree.max_depth": 3}}


def table(rows=400, seed=0, classes=False):
    """A slope for the linear model, and a step for the tree."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 5)), columns=list("abcde"))
    y = frame[["a", "b", "c"]].sum(axis=1) + 3 * (frame["d"].abs() > 0.7) + random.normal(size=rows)
    return frame.assign(y=np.where(y > 3, "yes", "no") if classes else y)


def answers(run, model):
    found = run.predictions().query("model == @model")
    return found.set_index(["repeat", "row"]).sort_index()


class Broken(LinearRegression):
    def fit(self, x, y):
        raise RuntimeError("out of order")


def test_each_folds_weights_are_a_plain_greedy_search_on_the_other_folds():
    run = evaluate(table(), **NUMBERS)
    blend, found = trials(run)["blend"], {m: answers(run, m) for m in ("linear", "tree", "blend")}
    members = pd.DataFrame({m: found[m]["prediction"] for m in ("linear", "tree")})
    truth, fold = found["blend"]["truth"], found["blend"]["fold"]
    for number, weights in enumerate(blend.fits["members"]):
        other, picks, errors = fold != number, [], []
        for _ in range(20):
            tries = {m: members[[*picks, m]].mean(axis=1) for m in members}
            tries = {m: ((mean - truth)[other] ** 2).mean() for m, mean in tries.items()}
            picks.append(min(tries, key=tries.get))
            errors.append(round(tries[picks[-1]], 12))
        expected = pd.Series(picks[: np.argmin(errors) + 1]).value_counts(normalize=True)
        assert weights == pytest.approx(expected.to_dict(), abs=1e-6)
        mixed = members[~other] @ expected[members.columns]
        np.testing.assert_allclose(found["blend"]["prediction"][~other], mixed, atol=1e-4)
    errors = scores(run, "rmse")
    assert errors["blend"] < 0.97 * min(errors["linear"], errors["tree"])
    own = sum(trials(run)[m].mean("fit_s") for m in members)
    assert blend.mean("fit_s") == pytest.approx(own, rel=0.01)
    assert "% linear" in blend.note


@pytest.mark.parametrize("balance", ["none,under,prior", "under"])
@pytest.mark.parametrize("costs", [None, "miss=3"])
def test_no_rule_learns_from_a_test_tables_labels(balance, costs):
    train, test = table(300, classes=True), table(100, 1, True)
    shuffled = test.assign(y=test["y"].sample(frac=1, random_state=0).to_numpy())
    runs = [
        evaluate(train, test=each, balance=balance, costs=costs, **CLASSES)
        for each in (test, shuffled)
    ]
    assert all(trials(run)["blend"].ok for run in runs)
    pd.testing.assert_frame_equal(*(run.predictions().drop(columns="truth") for run in runs))


def test_in_time_no_rule_learns_from_later_rows():
    frame = table(360).assign(day=np.arange(360))
    changed = frame.assign(y=frame["y"].where(frame["day"] < 240, -frame["y"]))
    one, other = (answers(evaluate(f, time="day", **NUMBERS), "blend") for f in (frame, changed))
    early = one["fold"] <= 3  # the fourth tests days 240 to 299
    assert one["prediction"][early].equals(other["prediction"][early])
    assert not one["prediction"].equals(other["prediction"])


@pytest.mark.parametrize(
    "options",
    [{"holdout": 0.25, "repeats": 2}, {"repeats": 2}, {"group": "site"}, {"sample_weight": "w"}],
)
def test_it_runs_and_is_saved_however_the_rows_are_split(options):
    frame = table(classes=True).assign(site=np.arange(400) // 8, w=np.arange(400) % 3)
    run = evaluate(frame, sort="log_loss", **CLASSES, **options)
    losses = scores(run, "log_loss")
    assert losses["blend"] < min(losses["logistic"], losses["tree"]) + 0.02
    model = wineeval.fit(run, "blend", out="blend.zip", quiet=True)
    new = table(500, 1, True).assign(site=0, w=1)
    said = wineeval.load_model("blend.zip").predict(new, quiet=True)
    pd.testing.assert_frame_equal(said, model.predict(new, quiet=True))
    assert (said["prediction"] == new["y"]).mean() > 0.75


def test_the_saved_blend_is_its_weights_on_the_mean_of_scikit_learns_fold_models():
    frame, new = table(), table(50, 1)
    run = evaluate(frame, models="linear,knn,blend", set={"knn.weights": "uniform"})
    fold, x = answers(run, "linear")["fold"].to_numpy(), frame.drop(columns="y")
    model = wineeval.fit(run, "blend", quiet=True)
    linear = np.mean(
        [
            LinearRegression().fit(x[fold != n], frame["y"][fold != n]).predict(new[x.columns])
            for n in range(5)
        ],
        axis=0,
    )
    coded = new[x.columns].to_numpy()
    near = [
        p.predict(coded, model.saved.schema).prediction for p in model.saved.fits[TrialId("knn")]
    ]
    weights = {term.source.name: term.weight for term in trials(run)["blend"].rule.terms}
    expected = weights["linear"] * linear + weights["knn"] * np.mean(near, axis=0)
    np.testing.assert_allclose(model.predict(new)["prediction"], expected, atol=1e-5)


def test_its_estimator_chooses_again_on_the_rows_that_it_is_given():
    frame = table()
    estimator = wineeval.fit(evaluate(frame, **NUMBERS), "blend", quiet=True).as_estimator()
    x = frame.drop(columns="y")
    refitted = clone(estimator).fit(x, x["a"] + x["b"])
    assert list(refitted.model_.saved.fits) == [TrialId("linear")]
    np.testing.assert_allclose(refitted.predict(x), x["a"] + x["b"], atol=1e-6)


def test_broken_and_skipped_models_are_left_out():
    models = {"broken": Broken(), "gnb": "gnb", "own": LinearRegression(), "tree": "tree"}
    run = evaluate(table(), models=models | {"blend": "blend"})
    assert [trial.status for trial in run.trials] == ["failed", "skipped", "ok", "ok", "ok"]
    wineeval.fit(run, "blend", out="blend.zip", quiet=True)
    assert len(wineeval.load_model("blend.zip").predict(table(9))) == 9
    alone = evaluate(table(), models={"broken": Broken(), "dummy": "dummy", "blend": "blend"})
    assert trials(alone)["blend"].status == "skipped"


def test_what_naming_it_means():
    def labels(models):
        setup = resolve(Experiment(data=FRAME, target="y", models=models), given)
        return [trial.name for trial in setup.trials]

    given = Supplied({"data": table()})
    assert labels("tree,linear") == ["tree", "linear"]
    assert labels("blend,tree,linear") == ["tree", "linear", "blend"]
    assert labels("blend") == labels("default")
    assert labels("default")[-2:] == ["lightgbm", "blend"]
    own = evaluate(table(classes=True), models={"blend": LogisticRegression()})
    assert [trial.is_blend for trial in own.trials] == [False]
    with pytest.raises(wineeval.InputError, match="no settings or variants"):
        labels("tree,blend+tune")


@pytest.mark.parametrize("split", [{}, {"holdout": 0.3}])
def test_an_extended_run_blends_the_old_models_and_the_new(split):
    frame = table(classes=True)
    whole = evaluate(frame, models="logistic,tree,blend", balance="none,under", **split)
    first = evaluate(frame, models="logistic,blend", balance="none,under", **split)
    assert digests(wineeval.evaluate(extend=first, models="tree", quiet=True)) == digests(whole)


def test_reseeding_refits_its_members():
    options = {"data": FRAME, "target": "y", "models": "linear,forest,blend", "folds": 2}
    experiment = Experiment(**options, set={"forest.n_estimators": 5})
    setup = resolve(experiment, Supplied({"data": table(150)}))
    with Evaluator(Execution(jobs=1), Listener()) as evaluator:
        [draws] = reseeded_scores(evaluator, setup, [TrialId("blend")]).values()
    assert len({draw["rmse"].value for draw in draws}) > 4


def test_explain_finds_what_its_members_lean_on():
    report = wineeval.explain(evaluate(table(), **NUMBERS), "blend", "importance,curve", quiet=True)
    importance = report.tables["importance"].set_index("feature")["importance"]
    assert importance[list("abcd")].min() > 0.05 > abs(importance["e"])
    assert report.tables["curve"]["test"].iloc[0] > report.tables["curve"]["test"].iloc[-1]


def test_a_baseline_without_the_new_rows_passes_its_check():
    table(120).to_csv("t.csv", index=False)
    few = {f"{name}.n_estimators": 3 for name in ("forest", "extra-trees", "xgboost")}
    run = evaluate("t.csv", target="y", folds=2, epochs=1, set=few)
    stored = json.loads(run.file.read_text())
    stored["trials"] = [t for t in stored["trials"] if t["model"] not in ("lightgbm", "blend")]
    Path("old.json").write_text(json.dumps(stored))
    assert not wineeval.check("old.json", quiet=True).regressed
