"""How far a score moves when the folds stay and only the model's randomness changes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from wineeval.data.schema import Floats
from wineeval.protocol.scoring import Score
from wineeval.protocol.trial_id import TrialId
from wineeval.store.record import Record

# For each look at a whole table, were the errors known exactly. docs/gate-statistics.md has rates.
FALSE_ALARMS = 0.003
# A change below this share of the score passes, however certain it is.
NEGLIGIBLE = 0.01
# So does one below this many standard errors, which is about what two rows can do.
_DOUBTFUL_ERRORS = 1.3

# The trials whose mean is judged: one, or all of a model's.
Group = tuple[TrialId, ...]
# The new code's scores under further seeds, for those of the trials that can be reseeded.
Reseed = Callable[[list[TrialId]], dict[TrialId, list[Score]]]


@dataclass(frozen=True)
class Drift:
    """`gain` is how much better the mean over so many `seeds` of the new code is than the old
    score. Reseeding explains a change up to `limit`, and one up to `floor` never counts."""

    gain: float
    limit: float
    floor: float
    seeds: int = 1

    @property
    def is_loss(self) -> bool:
        return self.gain < -self.limit

    @property
    def is_doubtful(self) -> bool:
        return self.seeds == 1 and -self.limit <= self.gain < -self.floor


def drifts(
    base: Record, new: Record, groups: list[Group], reseed: Reseed | None = None
) -> dict[Group, Drift]:
    """By `base.sort`. Where two runs leave a loss in doubt, `reseed` is asked for more."""
    table = _Table(base, new, len(groups))
    found = {group: table.first_look(group) for group in groups}
    lost = {key for group in groups if found[group].is_loss for key in group}
    doubtful = [group for group in groups if found[group].is_doubtful and lost.isdisjoint(group)]
    if reseed and doubtful:
        more = reseed(list(dict.fromkeys(key for group in doubtful for key in group)))
        for group in doubtful:
            if more.keys() >= set(group):
                found[group] = table.second_look(group, more, found[group])
    return found


class _Table:
    """One fit moves all its test rows together, and the more so the fewer rows it had. That widens
    a trial's share of a paired error, and lessens its weight in a mean."""

    def __init__(self, base: Record, new: Record, tests: int) -> None:
        self._olds, self._news = (
            {trial.id: trial.scores[base.sort] for trial in record.trials if trial.ok}
            for record in (base, new)
        )
        tested = np.mean(base.data.test_rows)
        self._widening = {t.id: 1 + tested / t.mean("rows") for t in base.trials if t.ok}
        self._sign, self._repeats = base.metrics[base.sort].sign, base.experiment.repeats
        self._tests = tests

    def first_look(self, group: Group) -> Drift:
        """The error is the paired jackknife's, or that of the paired fold scores if larger."""
        weights, pairs = self._weights(group), [(self._olds[k], self._news[k]) for k in group]
        widened = weights * np.sqrt([self._widening[key] for key in group])
        terms = widened @ [new.jackknife() - old.jackknife() for old, new in pairs]
        by_fold = weights @ [np.subtract(new.folds, old.folds) for old, new in pairs]
        by_fold = by_fold[np.isfinite(by_fold)]
        fold_variance = by_fold.var(ddof=1) / len(by_fold) if len(by_fold) > 1 else 0.0
        error = math.sqrt(max(float(terms @ terms), float(fold_variance)))
        before, after = weights @ [(old.value, new.value) for old, new in pairs]
        floor = max(NEGLIGIBLE * abs(before), _DOUBTFUL_ERRORS * error)
        noise = self._quantile(max(1, len(terms) - 1) * self._repeats) * error
        return Drift(float(self._sign * (after - before)), float(max(noise, floor)), float(floor))

    def second_look(self, group: Group, more: dict[TrialId, list[Score]], first: Drift) -> Drift:
        """Could the old score be one more draw among the new code's seeds?

        Given the folds, fits are independent, so each fold's variance over the seeds is an estimate
        of its own. Fold scores can understate a pooled score's spread, so that must agree at 1%.
        Half a grain allows for a rare class that only the old seed happened to hit.
        """
        weights, draws = self._weights(group), [[self._news[key], *more[key]] for key in group]
        values = weights @ [[score.value for score in scores] for scores in draws]  # [seed]
        folds = np.tensordot(weights, [[score.folds for score in scores] for scores in draws], 1)
        by_fold = folds[:, np.isfinite(folds).all(axis=0)].var(axis=0, ddof=1)  # [fold]
        if not len(by_fold) or not np.isfinite(values).all():
            return first
        seeds, olds = len(values), [self._olds[key] for key in group]
        spread = max(
            self._quantile((seeds - 1) * len(by_fold)) * math.sqrt(by_fold.sum()) / len(by_fold),
            stdtrit(seeds - 1, 0.99) * values.std(ddof=1),
        )
        grain = np.linalg.norm(weights * [old.grain for old in olds]) / math.sqrt(self._repeats)
        noise = float(spread * math.sqrt(1 + 1 / seeds) + grain / 2)
        gain = self._sign * float(values.mean() - weights @ [old.value for old in olds])
        return Drift(gain, max(noise, first.floor), first.floor, seeds)

    def _weights(self, group: Group) -> Floats:
        weights = 1 / np.array([self._widening[key] for key in group])
        return weights / weights.sum()

    def _quantile(self, freedom: int) -> float:
        return float(-stdtrit(freedom, FALSE_ALARMS / self._tests))
