"""A trial's scores, with what is needed to say how sure they are."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wineeval.data.schema import Floats, Ints
from wineeval.data.slices import slices
from wineeval.protocol.curves import Area
from wineeval.protocol.formulas import Undefined
from wineeval.protocol.metric import Metric
from wineeval.protocol.outcome import Outcome, Output

RAREST_CLASSES = 5
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Predictions:
    """One trial's test rows, fold after fold. `row` counts the user's table; `block` is the
    jackknife's."""

    repeat: Ints
    fold: Ints
    row: Ints
    block: Ints
    outcome: Outcome

    def of_repeat(self, repeat: int) -> Outcome:
        rows = self.repeat == repeat
        return self.outcome.take(rows).in_folds(self.fold[rows])

    def answered(self, output: Output) -> Predictions:
        return replace(self, outcome=replace(self.outcome, output=output))


@dataclass(frozen=True)
class Score:
    """`value` is the mean over repeats of the score on each repeat's pooled predictions.

    Leaving block i out moves it by `shifts[i] * unit`. `grain` is how far one row of each rare
    class moves it. Undefined numbers are NaN.
    """

    value: float
    folds: list[float]
    shifts: list[int]
    unit: float
    grain: float

    def jackknife(self) -> Floats:
        """One term a block, scaled so that the squares sum to the value's sampling variance."""
        shifts = np.array(self.shifts) * self.unit
        return (shifts - shifts.mean()) * math.sqrt(1 - 1 / len(shifts))


def score(predictions: Predictions, metrics: list[Metric]) -> dict[str, Score]:
    if not metrics:
        return {}

    def measure(part: Outcome) -> list[float]:
        return [metric.compute(part) for metric in metrics]

    blocks = np.arange(predictions.block.max() + 1)
    pooled, by_fold, without_block, grains = [], [], [], []
    for repeat in np.unique(predictions.repeat).tolist():
        whole, block = (
            predictions.of_repeat(repeat),
            predictions.block[predictions.repeat == repeat],
        )
        pooled.append(measure(whole))
        by_fold += [measure(fold) for fold in whole.folds]
        without_block.append(_without_each(whole, block, blocks, metrics))
        moves = [
            [
                0 if _is_area(m) else m.compute(other) - was
                for m, was in zip(metrics, pooled[-1], strict=True)
            ]
            for other in _one_row_changed(whole)
        ]
        grains.append(np.sqrt(np.square(moves).sum(axis=0)) if moves else np.zeros(len(metrics)))
    values, grain = np.mean(pooled, axis=0), np.nan_to_num(np.mean(grains, axis=0))
    shifts = np.nan_to_num(np.mean(without_block, axis=0) - values)
    return {
        metric.name: _compact(values[i], [fold[i] for fold in by_fold], shifts[:, i], grain[i])
        for i, metric in enumerate(metrics)
    }


def why_undefined(predictions: Predictions, metric: Metric) -> str | None:
    for repeat in np.unique(predictions.repeat).tolist():
        try:
            metric.formula(predictions.of_repeat(repeat))
        except Undefined as reason:
            return f"no {metric.title}: {reason}"
    return None


def _without_each(whole: Outcome, block: Ints, blocks: Ints, metrics: list[Metric]) -> Floats:
    """[block that is left out, metric]"""
    found = np.empty((len(blocks), len(metrics)))
    others = {i: metric for i, metric in enumerate(metrics) if not _is_area(metric)}
    lean = whole if any(m.needs_scores for m in others.values()) else whole.without_scores()
    for number in blocks if others else ():
        part = lean.take(np.flatnonzero(block != number))
        found[number, list(others)] = [metric.compute(part) for metric in others.values()]
    for i, metric in enumerate(metrics):
        if isinstance(metric.formula, Area):
            for some in (blocks[part] for part in slices(len(blocks), _CELLS_AT_ONCE, len(block))):
                found[some, i] = metric.formula.of_variants(whole, block != some[:, None])
    return found


def _is_area(metric: Metric) -> bool:
    """Then no label matters to it."""
    return isinstance(metric.formula, Area)


def _one_row_changed(outcome: Outcome) -> list[Outcome]:
    """For each of the rarest classes, the outcome with one miss made a hit or one hit a miss."""
    if outcome.target.kind != "classify":
        return []
    counts, output = outcome.tallies[1], outcome.output
    by_size = [label for label in np.argsort(counts, kind="stable") if counts[label]]
    changed = []
    for label in by_size[:RAREST_CLASSES]:
        rows = np.flatnonzero(outcome.truth == label)
        misses = rows[output.prediction[rows] != label]
        prediction = output.prediction.copy()
        if len(misses):
            prediction[misses[0]] = label
        else:
            prediction[rows[0]] = (label + 1) % len(counts)
        changed.append(
            replace(outcome, output=Output(prediction, output.scores, output.are_probabilities))
        )
    return changed


def _compact(value: Any, folds: list[float], shifts: Floats, grain: Any) -> Score:
    """Rounded, so that a stored run stays small; the value itself keeps every digit."""
    largest = np.abs(shifts).max()
    unit = float(f"1e{math.floor(math.log10(largest)) - 2}") if largest else 1.0
    return Score(
        float(value),
        [float(f"{fold:.6g}") for fold in folds],
        np.round(shifts / unit).astype(int).tolist(),
        unit,
        float(f"{grain:.3g}"),
    )
