"""How far a score moves by chance: with the models' seeds, and with the table's rows and folds.

docs/gate-statistics.md has the methods and their rates.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from wineeval.analysis.changes import TableChange
from wineeval.data.schema import Floats
from wineeval.protocol.scoring import Score
from wineeval.protocol.trial_id import TrialId
from wineeval.store.record import Record

# For each look at a whole table, were the errors known exactly: in the sort metric, and in all the
# others together.
FALSE_ALARMS, OTHER_FALSE_ALARMS = 0.003, 0.001
# A change below this share of the score passes, however certain it is.
NEGLIGIBLE = 0.01
# So does one below this many standard errors, which is about what two rows can do, or five.
_DOUBTFUL_ERRORS, _OTHER_DOUBTFUL_ERRORS = 1.3, 2.0
# The share of a score's variance that new folds alone give a steady model, in one repeat.
_STEADY = 0.25
# The splits that another seed deals anew.
_DEALT = ("folds", "holdout")
# Format 1 pooled the folds' rows for these.
_NOW_BY_FOLD = ("roc_auc", "average_precision", "pearson_r")

# The trials whose mean is judged: one, or all of a model's.
type Group = tuple[TrialId, ...]
# Each trial's scores by metric, under each further seed.
type Draws = dict[TrialId, list[dict[str, Score]]]
# The new code's draws, for those of the trials that can be reseeded; on new folds, if told so.
type Reseed = Callable[[list[TrialId], bool], Draws]


@dataclass(frozen=True)
class Drift:
    """`gain` is how much better the mean over so many `seeds` of the new code is than the old
    score. Chance explains a change up to `limit`, and one up to `floor` never counts."""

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
    base: Record, new: Record, groups: dict[str, list[Group]], reseed: Reseed | None, among: int
) -> dict[tuple[str, Group], Drift]:
    """For each metric's groups. Where two runs leave a loss in doubt, `reseed` is asked. The false
    alarms are shared `among` so many tables."""
    change = TableChange.between(base.data, new.data)
    others = sum(len(each) for name, each in groups.items() if name != base.sort)
    chances = {}
    for name, each in groups.items():
        level = (
            FALSE_ALARMS / (len(each) or 1)
            if name == base.sort
            else OTHER_FALSE_ALARMS / (others or 1)
        )
        chances[name] = Chance.between(base, new, name, level / among)
    found = {(name, g): chances[name].first_look(g) for name in groups for g in groups[name]}
    lost = {key for (_, group), drift in found.items() if drift.is_loss for key in group}
    doubtful = [pair for pair, d in found.items() if d.is_doubtful and lost.isdisjoint(pair[1])]
    if reseed and doubtful and (change is None or new.data.split in _DEALT):
        more = reseed(list(dict.fromkeys(k for _, group in doubtful for k in group)), bool(change))
        for name, group in doubtful:
            if more.keys() >= set(group):
                found[name, group] = chances[name].second_look(group, more, found[name, group])
    return found


def negligible(record: Record, metric: str, value: float) -> float:
    """A score whose best is 1 may lie near 0, where a share of it would mean nothing."""
    return NEGLIGIBLE * max(abs(value), 0.25 * (record.metrics[metric].highest == 1))


class Chance:
    """In one metric, between two runs on the same rows and folds. `level` is each test's.

    One fit moves all its test rows together, and the more so the fewer rows it had. That widens
    a trial's share of an error, and lessens its weight in a mean.
    """

    def __init__(self, base: Record, new: Record, metric: str, level: float) -> None:
        self._base, self._metric, self._level = base, metric, level
        self._news = {trial.id: trial.scores[metric] for trial in new.trials if trial.ok}
        digests = {trial.id: trial.digest for trial in new.trials if trial.ok}
        self._olds = {
            # The same predictions deserve the same score, though a formula may have changed.
            t.id: self._news[t.id]
            if digests.get(t.id) == t.digest
            else self._as_now(t.scores[metric])
            for t in base.trials
            if t.ok
        }
        tested = np.mean(base.data.test_rows)
        self._widening = {t.id: 1 + tested / t.mean("rows") for t in base.trials if t.ok}
        self._sign, self._repeats = base.metrics[metric].sign, base.experiment.repeats

    @staticmethod
    def between(base: Record, new: Record, metric: str, level: float) -> Chance:
        change = TableChange.between(base.data, new.data)
        if change or base.data.folds_digest != new.data.folds_digest:
            return _OtherFolds(base, new, metric, level, change.turnover if change else 0.0)
        return Chance(base, new, metric, level)

    def first_look(self, group: Group) -> Drift:
        weights, (error, least) = self._weights(group), self.errors(group)
        before, after = weights @ [(self._olds[key].value, self._news[key].value) for key in group]
        errors = _DOUBTFUL_ERRORS if self._metric == self._base.sort else _OTHER_DOUBTFUL_ERRORS
        floor = max(negligible(self._base, self._metric, before), errors * least)
        noise = self._quantile(self._freedom(group) * self._repeats) * error
        return Drift(float(self._sign * (after - before)), float(max(noise, floor)), float(floor))

    def errors(self, group: Group) -> tuple[float, float]:
        """The change's standard error at most, and at least: the paired jackknife's, or that of
        the paired fold scores if larger."""
        pairs = [(self._olds[key], self._news[key]) for key in group]
        terms = self._widened(group) @ [new.jackknife() - old.jackknife() for old, new in pairs]
        by_fold = self._weights(group) @ [np.subtract(new.folds, old.folds) for old, new in pairs]
        by_fold = by_fold[np.isfinite(by_fold)]
        fold_variance = by_fold.var(ddof=1) / len(by_fold) if len(by_fold) > 1 else 0.0
        error = math.sqrt(max(float(terms @ terms), float(fold_variance)))
        return error, error

    def by_rows(self, group: Group) -> float:
        """The variance that the change has from rows that only one of the runs had."""
        return 0.0

    def second_look(self, group: Group, more: Draws, first: Drift) -> Drift:
        """Could the old score be one more draw among the new code's seeds?

        Half a grain allows for a rare class that only the old seed happened to hit.
        """
        weights, olds = self._weights(group), [self._olds[key] for key in group]
        draws = [[self._news[key], *(each[self._metric] for each in more[key])] for key in group]
        values = weights @ [[score.value for score in scores] for scores in draws]  # [seed]
        if not np.isfinite(values).all() or math.isnan(noise := self._noise(group, draws, values)):
            return first
        grain = np.linalg.norm(weights * [old.grain for old in olds]) / math.sqrt(self._repeats)
        gain = self._sign * float(values.mean() - weights @ [old.value for old in olds])
        return Drift(gain, max(float(noise + grain / 2), first.floor), first.floor, len(values))

    def _noise(self, group: Group, draws: list[list[Score]], values: Floats) -> float:
        """Given the folds, fits are independent, so each fold's variance over the seeds is an
        estimate of its own."""
        folds = np.tensordot(self._weights(group), [[s.folds for s in each] for each in draws], 1)
        by_fold = folds[:, np.isfinite(folds).all(axis=0)].var(axis=0, ddof=1)  # [fold]
        if not len(by_fold):
            return math.nan
        quantile = self._quantile((len(values) - 1) * len(by_fold))
        return _predicted(quantile * math.sqrt(by_fold.sum()) / len(by_fold), values)

    def _as_now(self, score: Score) -> Score:
        if (
            self._base.format == 1
            and self._metric in _NOW_BY_FOLD
            and np.isfinite(score.folds).any()
        ):
            return replace(score, value=float(np.nanmean(score.folds)))
        return score

    def _weights(self, group: Group) -> Floats:
        weights = 1 / np.array([self._widening[key] for key in group])
        return weights / weights.sum()

    def _widened(self, group: Group) -> Floats:
        return self._weights(group) * np.sqrt([self._widening[key] for key in group])

    def _freedom(self, group: Group) -> int:
        return max(1, len(self._news[group[0]].shifts) - 1)

    def _quantile(self, freedom: int) -> float:
        return float(-stdtrit(freedom, self._level))


class _OtherFolds(Chance):
    """Between runs on tables that differ. Any change deals the folds anew, so nothing is paired."""

    def __init__(
        self, base: Record, new: Record, metric: str, level: float, turnover: float
    ) -> None:
        super().__init__(base, new, metric, level)
        self._turnover = turnover

    def errors(self, group: Group) -> tuple[float, float]:
        """At most, the two scores share nothing. At least, the model is a steady one."""
        old, new = self._variances(group)
        by_folds = _STEADY / self._repeats * (old + new)
        return math.sqrt(old + new), math.sqrt(min(old + new, by_folds + self.by_rows(group)))

    def _noise(self, group: Group, draws: list[list[Score]], values: Floats) -> float:
        """Every draw has the same jackknife blocks, so each block's variance over the draws
        estimates what new folds and seeds do."""
        terms = np.tensordot(self._widened(group), [[s.jackknife() for s in d] for d in draws], 1)
        quantile = self._quantile((len(values) - 1) * self._freedom(group))
        by_folds = _predicted(quantile * math.sqrt(terms.var(axis=0, ddof=1).sum()), values)
        by_rows = self._quantile(self._freedom(group)) * math.sqrt(self.by_rows(group))
        return math.hypot(by_folds, by_rows)

    def by_rows(self, group: Group) -> float:
        """A few wild rows show in the new score's own variance."""
        old, new = self._variances(group)
        return max(self._turnover * min(old, new), new - 2 * old)

    def _variances(self, group: Group) -> tuple[float, float]:
        def variance(scores: dict[TrialId, Score]) -> float:
            terms = self._widened(group) @ [scores[key].jackknife() for key in group]
            grains = self._weights(group) * [scores[key].grain for key in group]
            return float(terms @ terms + grains @ grains / 2)

        return variance(self._olds), variance(self._news)


def _predicted(spread: float, values: Floats) -> float:
    """How far one more draw may lie from these values' mean. A `spread` from a score's parts can
    understate the whole's, so the values' own must agree at 1%."""
    own = stdtrit(len(values) - 1, 0.99) * values.std(ddof=1)
    return float(max(spread, own) * math.sqrt(1 + 1 / len(values)))
