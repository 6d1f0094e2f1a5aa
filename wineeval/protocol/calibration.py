"""Turning a model's scores into probabilities that match the real rates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.optimize import minimize

from wineeval.data.schema import Floats
from wineeval.protocol.outcome import Outcome, Output

# A forest's 0 means "none of a hundred trees", not "never".
_FLOOR = 1e-3
# Enough of the whole logarithm that probabilities below the floor keep their order.
_ORDER = 1e-4
# Positive, so that rows keep their order.
_SLOPES = (1e-3, 50.0)
# How many rows' worth of evidence the starting point counts for.
_DOUBT = 1.0
# Where a class was never trained on, its decision value is the lowest float.
_WIDEST_DECISION = 1e3
MOST_CELLS = 50_000
# About a hundredth of a standard error.
_CLOSE_ENOUGH = {"gtol": 0.01}


@dataclass(frozen=True)
class Calibration:
    """softmax(slope x evidence + offsets), which for two classes is Platt's scaling. The labels
    stay as they are."""

    slope: float
    offsets: list[float]

    @classmethod
    def learn(cls, taught: Outcome, offsets: Floats) -> Self:
        """By penalised likelihood, from a slope of 1 and these offsets."""
        k = len(offsets)
        if len(taught.truth) * k > MOST_CELLS:
            taught = _thinned(taught, MOST_CELLS // k)
        given, rows = _evidence(taught.output, k), np.arange(len(taught.truth))
        given = np.ascontiguousarray(given.T)  # [class, row], which sums faster
        weight = np.ones(len(rows)) if taught.weight is None else taught.weight
        weight = weight * len(rows) / (weight.sum() or 1)
        start = np.append(1.0, offsets)
        # The true classes' logits are linear in the point.
        truths = np.append(weight @ given[taught.truth, rows], np.bincount(taught.truth, weight, k))
        # Along these axes the loss is nearly round, which saves most of the steps. Only the first
        # moves the slope, so its bounds stay simple.
        axes = np.linalg.cholesky(np.linalg.inv(_curvature(given, weight, start)))

        def loss(step: Floats) -> tuple[float, Floats]:
            point = start + (moved := axes @ step)
            odds, totals, highest = _odds(given, point)
            value = weight @ (np.log(totals) + highest) - truths @ point
            odds *= weight / totals
            slopes = np.append(np.vdot(odds, given), odds.sum(axis=1)) - truths
            return value + _DOUBT * moved @ moved / 2, (slopes + _DOUBT * moved) @ axes

        bounds = [(np.array(_SLOPES) - 1) / axes[0, 0], *[(None, None)] * k]
        found = minimize(
            loss, np.zeros(k + 1), jac=True, method="L-BFGS-B", bounds=bounds, options=_CLOSE_ENOUGH
        )
        point = (start + axes @ found.x).round(5)
        return cls(float(point[0]), point[1:].tolist())

    def apply(self, output: Output) -> Output:
        logits = self.slope * _evidence(output, len(self.offsets)) + self.offsets
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return Output(output.prediction, odds / odds.sum(axis=1, keepdims=True), True)


def _odds(given: Floats, point: Floats) -> tuple[Floats, Floats, Floats]:
    """[class, row] against the likeliest class, their sums, and that class's logit."""
    logits = point[0] * given + point[1:, None]
    logits -= (highest := logits.max(axis=0))
    odds = np.exp(logits, out=logits)
    return odds, odds.sum(axis=0), highest


def _curvature(given: Floats, weight: Floats, point: Floats) -> Floats:
    """The loss's second derivatives."""
    odds, totals, _ = _odds(given, point)
    chances = odds / totals
    shares, centred = chances * weight, given - (chances * given).sum(axis=0)
    mixed = (shares * centred).sum(axis=1, keepdims=True)
    among_offsets = np.diag(shares.sum(axis=1)) - shares @ chances.T
    found = np.block([[np.vdot(shares, centred**2), mixed.T], [mixed, among_offsets]])
    return found + _DOUBT * np.eye(len(point))


def _evidence(output: Output, n_classes: int) -> Floats:
    """[row, class], on the scale of log odds."""
    if output.scores is None:
        return np.eye(n_classes)[output.prediction]
    if not output.are_probabilities:
        return output.scores.clip(-_WIDEST_DECISION, _WIDEST_DECISION)
    return np.log(output.scores + _FLOOR) + _ORDER * np.log(output.scores + np.finfo(float).tiny)


def _thinned(taught: Outcome, size: int) -> Outcome:
    """About `size` rows, taken from the common classes and weighed up, so rare ones stay whole."""
    counts = np.bincount(taught.truth)
    strides = -(-counts * len(counts) // max(size, 100 * len(counts)))
    kept = np.concatenate(
        [np.flatnonzero(taught.truth == label)[::n] for label, n in enumerate(strides) if n]
    )
    part = taught.take(kept)
    weight = (counts / np.maximum(np.bincount(part.truth), 1))[part.truth]
    weight = weight if part.weight is None else weight * part.weight
    return Outcome.of(part.target, part.truth, part.output, weight)
