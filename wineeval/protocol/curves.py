"""ROC and precision-recall curves, and the areas under them. Ranks count only within a fold."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wineeval.data.schema import Floats
from wineeval.protocol.outcome import Outcome, ratio


def ranked_counts(outcome: Outcome, label: int, kept: Any = None) -> tuple[Floats, Floats]:
    """True and false positives of that class at each distinct threshold, from none to all.

    With `kept` [variant, row], which says what rows each variant has, they have a row for each.
    """
    assert outcome.output.scores is not None
    order = np.argsort(-(scores := outcome.output.scores[:, label]))
    if outcome.weight is not None:
        order = order[outcome.weight[order] > 0]
    ranked = scores[order]
    ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(order) - 1)
    weight = np.ones(len(order)) if outcome.weight is None else outcome.weight[order]
    weight = weight if kept is None else weight * kept[:, order]
    is_hit = outcome.truth[order] == label
    counts = np.zeros((2, *weight.shape[:-1], len(ends) + 1))
    for side, rows in zip(counts, (is_hit, ~is_hit), strict=True):
        side[..., 1:] = np.cumsum(weight * rows, axis=-1).take(ends, axis=-1)
    return counts[0], counts[1]


@dataclass(frozen=True)
class Area:
    """Of the positive class; with more classes, the mean over one against the rest. `under` gets
    the true and false positives [variant, threshold]."""

    under: Callable[[Floats, Floats], Floats]

    def __call__(self, outcome: Outcome) -> float:
        return float(self.of_variants(outcome, np.ones((1, len(outcome.truth)), bool))[0])

    def of_variants(self, outcome: Outcome, kept: Any) -> Floats:
        """For each of the sets of rows in `kept` [variant, row], from one sort."""
        areas, positive = defaultdict(list), outcome.target.positive
        for part, rows in zip(outcome.folds, outcome.fold_rows, strict=True):
            present = np.flatnonzero(np.bincount(part.truth, part.weight)).tolist()
            if part.output.scores is not None and len(present) > 1:
                own = kept[:, rows]
                for label in present if positive is None else [positive]:
                    hits, misses = ranked_counts(part, label, own)
                    has_both = (hits[:, -1] > 0) & (misses[:, -1] > 0)
                    areas[label].append(np.where(has_both, self.under(hits, misses), np.nan))
        return _mean([_mean(each) for each in areas.values()] or [np.full(len(kept), np.nan)])


def _mean(values: list[Floats]) -> Floats:
    """Of those that are defined."""
    is_defined = ~np.isnan(stacked := np.array(values))
    counts = is_defined.sum(axis=0)
    return np.where(counts, ratio(stacked.sum(axis=0, where=is_defined), counts), np.nan)


def _under_roc(hits: Floats, misses: Floats) -> Floats:
    pairs = np.vecdot(misses[:, 1:] - misses[:, :-1], hits[:, 1:] + hits[:, :-1]) / 2
    return ratio(pairs, hits[:, -1] * misses[:, -1])


def _under_precision(hits: Floats, misses: Floats) -> Floats:
    precision = ratio(hits[:, 1:], (hits + misses)[:, 1:])
    return ratio(np.vecdot(hits[:, 1:] - hits[:, :-1], precision), hits[:, -1])


roc_auc, average_precision = Area(_under_roc), Area(_under_precision)
