"""The recommendation and the ties, on scores whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

import wineeval
from tests.protocol.tables import mixed, noise
from tests.running import evaluate
from wineeval.analysis.findings import effects
from wineeval.analysis.leaderboard import Board
from wineeval.protocol.scoring import Score
from wineeval.protocol.trial_id import TrialId
from wineeval.store.trial import Trial


def made_up(name, value, spread=0.02, seconds=1.0, seed=0, **fits):
    """A trial whose score has this standard error, independently of the others'."""
    shifts = np.random.default_rng([seed, *name.encode()]).normal(0, 100, 40).round()
    score = Score(value, [], shifts.astype(int).tolist(), spread / 100 / 40**0.5, 0)
    model, _, balance = name.partition("/")
    trial = Trial(TrialId(model, balance=balance or "none"), {"model": model}, "ok")
    return replace(trial, scores={"it": score}, fits={"fit_s": [seconds], "rows": [1], **fits})


def board_of(run, trials, metric="accuracy"):
    return Board(replace(run, trials=trials, sort="it", metrics={"it": run.metrics[metric]}))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_best_of_equals_is_not_flattered(red_run, sign):
    metric = replace(red_run.metrics["accuracy"], higher_is_better=sign > 0)
    run, found = replace(red_run, metrics={"accuracy": metric}), []
    for seed in range(60):
        values = np.random.default_rng(seed).normal(0.5, 0.02, 20)
        board = board_of(run, [made_up(f"m{i}", v, seed=seed) for i, v in enumerate(values)])
        advice, first = board.recommendation, board.record.trials[0]
        covered = advice.low < 0.5 < advice.high
        found.append([board.value(board.ranked[0]), advice.expected, covered, board.is_tied(first)])
    leader, expected, coverage, kept = np.mean(found, axis=0)
    assert sign * (leader - 0.5) > 0.03
    assert expected == pytest.approx(0.5, abs=0.01)
    assert min(coverage, kept) >= 0.9


def test_a_clear_leader_keeps_its_score(red_run):
    advice = board_of(red_run, [made_up("a", 0.9), made_up("b", 0.5)]).recommendation
    assert (advice.trial, advice.expected, advice.beats_dummy) == ("a", 0.9, None)
    assert "flattered" not in str(advice)


def test_a_blend_is_recommended_unless_it_is_ruled_out(red_run):
    for value, wanted in ((0.79, "blend"), (0.6, "a")):
        board = board_of(red_run, [made_up("a", 0.8), made_up("blend", value, members=[{}])])
        assert (board.ranked[0].name, board.recommendation.trial) == ("a", wanted)
        assert board.recommendation.expected <= max(value, 0.8 * (wanted == "a"))


@pytest.mark.parametrize(
    ("best", "other", "offered"),
    [
        (0.7, {"value": 0.695, "seconds": 0.1}, True),
        (0.7, {"value": 0.695, "seconds": 0.6}, False),
        (0.7, {"value": 0.695, "seconds": 0.1, "stack": [5]}, False),
        (0.7, {"value": 0.695, "seconds": 0.1, "spread": 0.1}, False),
        (0.7, {"value": 0.67, "seconds": 0.1}, False),
        (0.99, {"value": 0.98, "seconds": 0.1}, False),
    ],
)
def test_a_cheaper_trial_is_offered_only_if_little_is_lost(red_run, best, other, offered):
    trials = [made_up("a", best, 0.003), made_up("b", **{"spread": 0.003} | other)]
    assert board_of(red_run, trials).recommendation.cheaper == ("b" if offered else None)


def test_a_small_gain_in_every_model_adds_up(red_run):
    plain = [made_up(f"m{i}", 0.5) for i in range(12)]
    balanced = [made_up(f"m{i}/prior", 0.54) for i in range(12)]
    one, every = (
        effects(board_of(red_run, plain + trials), "balance") for trials in (balanced[:1], balanced)
    )
    assert one == {"prior": (pytest.approx(0.04), False)}
    assert every == {"prior": (pytest.approx(0.04), True)}


def test_guessing_does_not_count_as_beating_the_dummy():
    run = evaluate(noise(np.arange(600) % 2), models="dummy,tree,gnb", balance="none,under")
    board = run.leaderboard().set_index(["model", "balance"])
    assert board["macro_f1"].max() > board.loc[("dummy", "none"), "macro_f1_high"]
    assert run.recommendation().beats_dummy is False
    assert repr(run).startswith("Nothing clearly beats the dummy")


def test_the_scale_of_a_target_changes_no_advice():
    table = noise([0.0] * 300)
    table["y"] = table["x0"] + np.random.default_rng(1).normal(size=300)
    small, large = (
        evaluate(table.assign(y=table["y"] * scale), models="dummy,linear,tree").recommendation()
        for scale in (1e-3, 1e3)
    )
    assert (small.trial, small.beats_dummy) == (large.trial, True)
    assert large.expected == pytest.approx(small.expected * 1e6, rel=0.01)


def test_fit_saves_the_recommended_trial_and_two_classes_show_roc_auc(cli):
    mixed(300).to_csv("table.csv", index=False)
    run = evaluate("table.csv", target="y", models="gnb,logistic,dummy", balance="none,prior")
    assert f"saved {run.recommendation().trial}," in cli("fit --out m.zip", run.path).err
    assert run.recommendation(sort="log_loss").metric == "log_loss"
    two = evaluate(noise(np.arange(100) % 2), models="gnb")
    assert (two.sort, "ROC AUC" in repr(two)) == ("macro_f1", True)


def test_a_run_without_scores_recommends_nothing():
    run = evaluate(noise(np.arange(100) % 2), models="svm", sort="log_loss")
    with pytest.raises(wineeval.InputError, match="nothing to recommend"):
        run.recommendation()
    assert not run.leaderboard()["recommended"].any()


def test_an_interval_without_skill_reaches_the_dummy(red_run):
    trials = [made_up("a", 0.56, 0.005), made_up("dummy", 0.5, 0.045)]
    advice = board_of(red_run, trials).recommendation
    assert (advice.beats_dummy, advice.low) == (False, 0.5)
