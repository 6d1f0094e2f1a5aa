"""Which trial to use, and what it will score on new rows. docs/statistics.md has the rates."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from wineeval.analysis.uncertainty import Comparison, around, half_width
from wineeval.data.schema import Floats
from wineeval.store.record import MetricSummary, Record
from wineeval.store.trial import Trial
from wineeval.wording import counted, decimals, figure

CHEAPER = "Cheaper"
_LITTLE_LOSS, _LITTLE_OF_WHAT_IS_LEFT = 0.02, 0.1
_MUCH_CHEAPER, _LEAST_SECONDS_SAVED = 0.5, 0.01
# The final's own correction sees the rest of a heat's luck, since it has that heat's rows too.
_UNSEEN_LUCK = 0.6
# No guess beats the dummy by these, as one at random does by macro-F1 or recall.
_PROOFS_OF_SKILL = ("roc_auc", "point_auc", "log_loss", "brier", "accuracy")


@dataclass(frozen=True)
class Recommendation:
    """`trial` is the one to use. `expected` is its `metric` on new rows, corrected for its having
    been picked, and `low` to `high` a 95% interval for that. `cheaper` names a much cheaper trial
    that loses little, if there is one. `beats_dummy` is None for a run without the dummy."""

    trial: str
    metric: str
    expected: float
    low: float
    high: float
    cheaper: str | None
    beats_dummy: bool | None
    lines: list[str] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return "\n".join(self.lines)


def recommend(record: Record, compared: Comparison) -> Recommendation:
    """`compared` is by the record's sort metric, best first."""
    metric, values = record.metrics[record.sort], compared.values
    [place] = _picks(compared, values[:, None]).tolist()
    trial = compared.trials[place]
    luck = _luck_in_heats(record, trial)
    expected = metric.sign * (_unflattered(compared, place) - luck)
    # The correction is itself unsure, and the part that comes from a heat's few rows the most.
    half = half_width(trial, record.sort, record.data)
    half += (values[place] - metric.sign * expected) / 2 + luck
    low, high = around(expected, float(half), metric)
    cheaper, skilled = _cheaper(compared, place, metric), _beats_dummy(record, compared)
    if skilled is False:
        cheaper = None
        guessing = next(t.scores[record.sort].value for t in compared.trials if t.is_dummy)
        low, high = min(low, guessing), max(high, guessing)

    def shown(value: float) -> str:
        return figure(value, 3 if metric.highest == 1 else decimals(expected))

    interval = "" if math.isnan(low) else f" (95% interval {shown(low)} to {shown(high)})"
    expect = f"Expect {metric.title} {shown(expected)} on new rows{interval}."
    lines = [f"Recommended: {trial.name}. {expect}"]
    if skilled is False:
        lines = [
            "Nothing clearly beats the dummy: no model is shown to do better than guessing.",
            f"Best guess: {trial.name}. {expect}",
        ]
    if place:
        lines.append(f"It ties with {compared.trials[0].name}, and a blend is the steadier choice.")
    if (scored := shown(metric.sign * values[place])) != shown(expected):
        among = counted(compared.entered, "trial")
        lines.append(f"Its {scored} here is flattered by being picked from {among}.")
    if cheaper:
        times = f"{cheaper.mean('fit_s'):.2g} s a fit against {trial.mean('fit_s'):.2g} s"
        score = shown(cheaper.scores[record.sort].value)
        lines.append(f"{CHEAPER}, with little lost: {cheaper.name} ({score} here; {times}).")
    name = cheaper.name if cheaper else None
    return Recommendation(trial.name, record.sort, expected, low, high, name, skilled, lines)


def _picks(compared: Comparison, scores: Floats) -> NDArray[np.intp]:
    """For each column of scores [trial, column], the blend unless it is ruled out, and else the
    leader. A single model that leads a blend by less than noise has mostly been lucky."""
    picks: NDArray[np.intp] = scores.argmax(axis=0)
    for place, trial in enumerate(compared.trials):
        if trial.is_blend:
            picks[(scores - scores[place] <= compared.margins[place, :, None]).all(axis=0)] = place
    return picks


def _unflattered(compared: Comparison, place: int) -> float:
    """Picks again under errors that the scores might hold, and takes each pick's error off."""
    values, errors = compared.values, compared.draws
    errors = np.hstack([errors, -errors])  # so that a trial that is always picked keeps its score
    picks = _picks(compared, values[:, None] + errors)
    corrected = (values[picks] - errors[picks, np.arange(len(picks))]).mean()
    return float(values[place] if (picks == place).all() else min(corrected, values[place]))


def _luck_in_heats(record: Record, trial: Trial) -> float:
    """What a trial owes to having come through a race's heats, which a blend does not enter."""
    heats = {t.exit for t in record.trials if t.exit and t.exit.metric == record.sort}
    luck = 0.0 if trial.is_blend or trial.is_dummy else math.fsum(each.luck for each in heats)
    return _UNSEEN_LUCK * luck


def _cheaper(compared: Comparison, place: int, metric: MetricSummary) -> Trial | None:
    value, seconds = compared.values[place], compared.trials[place].mean("fit_s")
    little = _LITTLE_LOSS * abs(value)
    if metric.highest == 1:
        little = min(_LITTLE_LOSS, _LITTLE_OF_WHAT_IS_LEFT * (1 - metric.sign * value))
    gaps, errors = value - compared.values, np.maximum(compared.errors[place], 1e-100)
    z = np.clip(gaps / errors, -40, 40)
    losses = gaps * ndtr(z) + errors * np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
    most_seconds = min(_MUCH_CHEAPER * seconds, seconds - _LEAST_SECONDS_SAVED)
    offers = [
        trial
        for trial, loss in zip(compared.trials, losses, strict=True)
        # A share of a stack's time says nothing about what the model costs alone.
        if not (trial.stacked or trial.is_dummy)
        and loss <= little + 1e-12
        and trial.mean("fit_s") <= most_seconds
    ]
    least = min((trial.mean("fit_s") for trial in offers), default=0)
    return next((t for t in offers if t.mean("fit_s") * _MUCH_CHEAPER <= least), None)


def _beats_dummy(record: Record, compared: Comparison) -> bool | None:
    if not any(trial.is_dummy for trial in compared.trials):
        return None
    tests = [compared]
    if record.sort not in _PROOFS_OF_SKILL:
        proofs = (Comparison.of(record, n) for n in _PROOFS_OF_SKILL if n in record.metrics)
        tests += filter(None, [next(filter(None, proofs), None)])
    return all(
        is_behind
        for test in tests
        for trial, is_behind in zip(test.trials, test.behind, strict=True)
        if trial.is_dummy
    )
