import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import wineeval
from tests.running import evaluate, scores, trials
from wineeval.data.target import Target
from wineeval.protocol import calibration
from wineeval.protocol.outcome import Outcome, Output
from wineeval.report.trial_details import reliability, trial_blocks

TWO = Target("y", "classify", [0, 1], positive=1)


def rare(rows, seed):
    """A table in which about 9% are ill, and each row's true chance of that."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    chance = 1 / (1 + np.exp(3 - 1.2 * frame["a"] - 0.6 * frame["b"]))
    return frame.assign(y=np.where(random.random(rows) < chance, "ill", "well")), chance


def grades(rows=300):
    frame = rare(rows, 0)[0]
    noisy = frame["a"] + np.random.default_rng(1).normal(size=rows)
    return frame.assign(y=np.array(["high", "low", "mid"])[np.digitize(noisy, [-0.7, 0.7])])


def overstated(rows):
    random = np.random.default_rng(0)
    logit = random.normal(size=rows)
    truth = (random.random(rows) < 1 / (1 + np.exp(3 - 1.5 * logit))).astype(int)
    return logit, Outcome.of(TWO, truth, Output(truth, np.column_stack([-logit, logit]) / 2))


def test_calibration_is_a_logistic_regression_on_the_scores(monkeypatch):
    logit, outcome = overstated(20_000)
    expected = LogisticRegression(C=1e9).fit(logit[:, None], outcome.truth)
    for cells, slack in ((10**6, 0.005), (8000, 0.04)):
        monkeypatch.setattr(calibration, "MOST_CELLS", cells)
        found = calibration.Calibration.learn(outcome, np.zeros(2)).apply(outcome.output)
        np.testing.assert_allclose(found.scores, expected.predict_proba(logit[:, None]), atol=slack)


@pytest.mark.parametrize("seed", range(24))
def test_calibration_reaches_the_least_loss_from_any_scores(seed):
    random = np.random.default_rng(seed)
    k, rows = random.choice([2, 3, 12]), random.choice([0, 3, 40, 2000])
    truth, start = random.integers(0, k, rows), np.append(1, random.normal(size=k))
    given = random.normal(size=(rows, k)) + random.choice([-2, 0, 2, 9]) * np.eye(k)[truth]
    given = (given * random.choice([0, 0.01, 1, 900])).clip(-1000, 1000)
    taught = Outcome.of(Target("y", "classify", list(range(k))), truth, Output(truth, given))

    def loss(point):
        chances = log_softmax(point[0] * given + point[1:], axis=1)
        return -chances[np.arange(rows), truth].sum() + ((point - start) ** 2).sum() / 2

    found = calibration.Calibration.learn(taught, start[1:])
    point, bounds = np.append(found.slope, found.offsets), [(1e-3, 50), *[(None, None)] * k]
    assert 1e-3 <= found.slope <= 50
    assert loss(point) < minimize(loss, point, method="Powell", bounds=bounds).fun + 0.02


@pytest.mark.parametrize("split", [{}, {"holdout": 0.3}])
def test_a_saved_balanced_model_leans_in_its_labels_alone(split):
    frame, (new, chance) = rare(1500, 0)[0], rare(6000, 1)
    few = {"forest.n_estimators": 15, "forest.min_samples_leaf": 3}
    options = {"models": "logistic,forest", "set": few, "metrics": "log_loss", "folds": 3}
    run = evaluate(frame, balance=(), **options, **split)
    for name in (name for name in trials(run) if "/" in name):
        wineeval.fit(run, name, out="m.zip", overwrite=True, quiet=True)
        said = wineeval.load_model("m.zip").predict(new)
        assert said["p_ill"].mean() == pytest.approx(chance.mean(), rel=0.2), name
        loss = log_loss(new["y"], said[["p_ill", "p_well"]])
        assert loss == pytest.approx(scores(run, "log_loss")[name], abs=0.045), name
        assert (said["prediction"] == "ill").mean() > 1.5 * (said["p_ill"] > 0.5).mean(), name


def test_a_run_stored_without_rules_saves_calibrated_models_too():
    run, (new, chance) = evaluate(rare(800, 0)[0], models="gnb", balance="under"), rare(3000, 1)
    object.__setattr__(run.trials[0], "rule", None)
    model = wineeval.fit(run, quiet=True)
    assert model.predict(new)["p_ill"].mean() == pytest.approx(chance.mean(), rel=0.25)


def test_the_calibration_plot_shows_scikit_learns_curve():
    logit, outcome = overstated(1000)
    said = 1 / (1 + np.exp(-logit))
    output = Output.of_probabilities(np.column_stack([1 - said, said]))
    groups = reliability(Outcome.of(TWO, outcome.truth, output), 1)
    real, mean = calibration_curve(outcome.truth, said, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(groups[["real", "said"]].T, [real, mean])
    assert (groups["low"] - 1e-9 <= real).all() and (real < groups["high"]).all()
    run = evaluate(rare(200, 0)[0], models="gnb,svm")
    drawn = ["calibration" in str(trial_blocks(run, trial, 1)) for trial in run.trials]
    assert drawn == [True, False]


def test_costs_rank_the_run_and_set_the_saved_threshold(cli):
    frame, (new, chance) = rare(1500, 0)[0], rare(6000, 1)
    frame.to_csv("t.csv", index=False)
    flags = "--models dummy,logistic,svm,blend --balance none,under --costs miss=9,false_alarm=1"
    assert cli(f"run t.csv --target y {flags} --out run").code == 0
    run = wineeval.load_run("run")
    found = run.predictions().query("truth != prediction")
    paid = found["truth"].map({"ill": 9, "well": 1}).groupby([found["model"], found["balance"]])
    board = run.leaderboard().set_index(["model", "balance"])["cost"]
    assert board.to_dict() == pytest.approx((paid.sum() / 1500).to_dict())
    assert run.sort == "cost" and board.is_monotonic_increasing
    least = np.minimum(9 * chance, 1 - chance).mean()
    for name in ("logistic", "logistic/under", "blend", "svm/under"):
        wineeval.fit(run, name, out="m.zip", overwrite=True, quiet=True)
        said = wineeval.load_model("m.zip").predict(new)
        assert ((said["prediction"] == "ill") == (said["p_ill"] > 0.1)).all()
        assert np.where(said["prediction"] == "ill", 1 - chance, 9 * chance).mean() < 1.15 * least
    estimator = clone(wineeval.fit(run, "logistic", quiet=True).as_estimator())
    mostly_ill = new.assign(y=np.where(chance > chance.quantile(0.3), "ill", "well"))
    estimator.fit(mostly_ill[list("abc")], mostly_ill["y"])
    assert estimator.model_.saved.target.costs == [[0, 9], [1, 0]]


def test_a_matrix_in_any_form_decides_by_least_expected_cost():
    rows, names = [[0, 1, 8], [2, 0, 1], [1, 1, 0]], ["high", "low", "mid"]
    labelled = pd.DataFrame(rows, names, names).iloc[::-1, ::-1]
    for costs in ("0,1,8; 2,0,1; 1,1,0", str(rows), np.array(rows), labelled):
        run = evaluate(grades(), models="gnb", costs=costs)
        assert wineeval.load_run(run.path).data.target.costs == rows
    said = wineeval.fit(run, quiet=True).predict(grades())
    cheapest = (said[[f"p_{name}" for name in names]].to_numpy() @ rows).argmin(axis=1)
    assert said["prediction"].tolist() == [names[code] for code in cheapest]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"costs": "miss=5"}, "need two classes; give 3 rows of 3.*high, low"),
        ({"costs": "mis=5"}, "did you mean 'miss'"),
        ({"costs": "miss=-1"}, "must be above 0"),
        ({"costs": "miss=lots"}, "expected a number"),
        ({"costs": "5"}, "has 1 rows"),
        ({"costs": 5}, "square matrix"),
        ({"costs": "0,1;1"}, "square matrix"),
        ({"costs": "1,1,1;1,1,1;0,0,0"}, "nothing to decide"),
        ({"costs": {"hgih": {"low": 1}}}, "did you mean 'high'"),
        ({"costs": {"high": {"low": 1}}}, "calling a true high mid"),
        ({"costs": "miss=5", "target": "a"}, "needs classes"),
        ({"sort": "cost"}, "given --costs"),
    ],
)
def test_costs_that_make_no_sense_are_refused(options, message):
    with pytest.raises(wineeval.InputError, match=message):
        evaluate(grades(), models="tree", **options)
