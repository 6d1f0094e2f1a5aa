"""A history's runs, table by table, and the commits at which something changed."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import ndtri, stdtrit

from wineeval.analysis.changes import TableChange, code_changes
from wineeval.analysis.drift import Chance, negligible
from wineeval.analysis.segments import Series, Shift
from wineeval.analysis.slowdown import SHORTEST_STORED_FIT_S, STORED_LIMIT
from wineeval.data.schema import Floats
from wineeval.protocol.derived import fitted_trial
from wineeval.protocol.trial_id import TrialId
from wineeval.store.history import Entry
from wineeval.store.record import MetricSummary
from wineeval.store.trial import Trial

TIME = "time"
# For a whole timeline's scores, and again for its times, were the errors known exactly.
FALSE_MARKS = 0.02
# What the scores' own errors count for, in points, beside the scatter that a series shows.
_PRIOR_POINTS = 3
# The least scatter of stored times, in their logarithm.
_TIME_SCATTER = 0.08
_FEWEST_MOVES = 8


@dataclass(frozen=True)
class Step:
    """`change` is worse, better, slower, faster or failed. It began at the entry `first`, and a
    slide went on to `last`. `measure` is a metric or TIME."""

    first: int
    last: int
    trial: TrialId
    measure: str
    change: str
    before: float = math.nan
    after: float = math.nan


@dataclass(frozen=True)
class Timeline:
    """The runs that ask one question of one table, in the commits' order."""

    entries: list[Entry]

    @classmethod
    def all_of(cls, entries: list[Entry]) -> list[Timeline]:
        first_names: dict[str, str] = {}
        found = defaultdict(list)
        for entry in entries:
            data = entry.run.data
            name = first_names.setdefault(data.name, first_names.get(entry.follows, entry.follows))
            found[name, data.target.name, *data.target.classes].append(entry)
        return [cls(each) for each in found.values()]

    @cached_property
    def trials(self) -> dict[TrialId, dict[int, Trial]]:
        """Each one's row in the entries that have it."""
        found: dict[TrialId, dict[int, Trial]] = defaultdict(dict)
        for index, entry in enumerate(self.entries):
            for trial in entry.run.trials:
                found[trial.id][index] = trial
        return dict(found)

    @cached_property
    def metrics(self) -> dict[str, MetricSummary]:
        """With the latest sort metric first."""
        found = {k: v for entry in self.entries for k, v in entry.run.metrics.items()}
        return {name: found[name] for name in (self.entries[-1].run.sort, *found)}

    @cached_property
    def data_changes(self) -> dict[int, TableChange]:
        pairs = enumerate(pairwise(entry.run.data for entry in self.entries), 1)
        return {index: change for index, pair in pairs if (change := TableChange.between(*pair))}

    @cached_property
    def steps(self) -> list[Step]:
        found = [step for key in self.trials for step in self._steps_of(key)]
        return sorted(found, key=lambda step: step.first)

    def seconds(self, trial: Trial) -> float:
        """To fit and predict the quickest fold, since other work only ever adds time, at the usual
        speed of the history's machines."""
        if not trial.ok:
            return math.nan
        speed = self._usual_calibration / np.median(trial.fits["calibration_s"])
        return float(_fold_seconds(trial).min() * speed)

    def cause(self, first: int, last: int) -> str:
        """What changed on the way to these entries: "code", "data" or both."""
        if self.data_changes.keys().isdisjoint(range(first, last + 1)):
            return "code"
        signs = code_changes(self.entries[first - 1].run, self.entries[last].run)
        return "code and data" if signs else "data"

    @cached_property
    def _usual_calibration(self) -> float:
        rows = (trial for each in self.trials.values() for trial in each.values() if trial.ok)
        return float(np.median([trial.fits["calibration_s"][0] for trial in rows]))

    def _steps_of(self, key: TrialId) -> Iterator[Step]:
        rows = self.trials[key]
        for (_, earlier), (index, trial) in pairwise(rows.items()):
            if trial.broke and not earlier.broke:
                yield Step(index, index, key, "status", "failed")
        for name, metric in self.metrics.items():
            places = _distinct(rows, name)
            for shift in self._scores(key, name, places).shifts() if len(places) > 1 else ():
                change = "better" if metric.sign * (shift.after - shift.before) > 0 else "worse"
                yield _step(shift, places, key, name, change, shift.before, shift.after)
        places = [index for index, trial in rows.items() if trial.ok]
        if len(places) > 1 and fitted_trial(key) == key and not rows[places[0]].is_blend:
            for shift in self._times([rows[index] for index in places]).shifts():
                before, after = math.exp(shift.before), math.exp(shift.after)
                if min(max(before, after), 2 * abs(after - before)) >= SHORTEST_STORED_FIT_S:
                    change = "slower" if after > before else "faster"
                    yield _step(shift, places, key, TIME, change, before, after)

    def _scores(self, key: TrialId, name: str, places: list[int]) -> Series:
        scores = [self.trials[key][index].scores[name] for index in places]
        runs, values = [self.entries[i].run for i in places], np.array([s.value for s in scores])
        tests = len(self.trials) * len(self.metrics) * (len(places) - 1)
        quantile = -stdtrit(max(1, len(scores[0].shifts) - 1), FALSE_MARKS / 2 / tests)
        floor = negligible(runs[0], name, float(np.median(values)))
        folds = [(run.data.fingerprint, run.data.folds_digest) for run in runs]
        errors = [self._chance(a, b, name).errors((key,))[0] for a, b in pairwise(places)]
        # New folds usually give about half the variance that unpaired errors allow for.
        usual = np.square(errors) / [1 if a == b else 2 for a, b in pairwise(folds)]

        def limit(left: range, right: range, piece: range) -> float:
            moves, prior = np.diff(values[piece]), usual[piece[:-1]].mean()
            points = (len(moves) - 1) * 2 / 3  # neighbouring moves share a point
            scatter = (prior * _PRIOR_POINTS + moves.var(ddof=1) * points) / (
                _PRIOR_POINTS + points
            )
            variance = scatter / 2 * (1 / len(left) + 1 / len(right))
            if len({folds[i] for i in (*left, *right)}) == 1:
                # Harmless changes add up too, which the rows' paired error allows for.
                old, new = (
                    np.mean([scores[i].jackknife() for i in s], axis=0) for s in (left, right)
                )
                variance = max(variance, np.square(new - old).sum() / 2)
            else:
                middles = (places[side[len(side) // 2]] for side in (left, right))
                variance += self._chance(next(middles), next(middles), name).by_rows((key,))
            return max(floor, float(quantile * math.sqrt(variance)))

        return Series(values, np.maximum(floor, quantile * np.array(errors)), limit)

    def _times(self, trials: list[Trial]) -> Series:
        """Other work on the machine can slow any one run, so a change must last for two, or be
        at an end."""
        logs = np.log([self.seconds(trial) for trial in trials])
        moves = np.diff(logs)
        seen = np.median(np.abs(moves - np.median(moves))) / ndtri(0.75) if len(moves) > 3 else 0
        if len(moves) < _FEWEST_MOVES:  # the folds' own scatter says how busy the machine was
            seen = max(seen, np.median([np.log(_fold_seconds(t)).std() for t in trials]))
        scatter, floor = max(_TIME_SCATTER, seen / math.sqrt(2)), math.log(STORED_LIMIT)
        noise = scatter * -ndtri(FALSE_MARKS / 2 / (len(self.trials) * len(moves)))
        steady = logs.copy()
        steady[1:-1] = np.median([logs[:-2], logs[1:-1], logs[2:]], axis=0)

        def limit(left: range, right: range, piece: range) -> float:
            return max(floor, float(noise * math.sqrt(1 / len(left) + 1 / len(right))))

        return Series(steady, np.full(len(moves), noise * math.sqrt(2)), limit)

    def _chance(self, first: int, second: int, name: str) -> Chance:
        if (first, second, name) not in self._chances:
            runs = self.entries[first].run, self.entries[second].run
            self._chances[first, second, name] = Chance.between(*runs, name, FALSE_MARKS)
        return self._chances[first, second, name]

    @cached_property
    def _chances(self) -> dict[tuple[int, int, str], Chance]:
        return {}


def _fold_seconds(trial: Trial) -> Floats:
    return np.add(trial.fits["fit_s"], trial.fits["predict_s"])


def _distinct(rows: dict[int, Trial], metric: str) -> list[int]:
    """The entries with this score whose predictions are new. A repeat is no further evidence."""
    scored = [
        (index, trial.digest)
        for index, trial in rows.items()
        if metric in trial.scores and not math.isnan(trial.scores[metric].value)
    ]
    return [index for (_, was), (index, now) in pairwise([(0, ""), *scored]) if was != now]


def _step(
    shift: Shift, places: list[int], key: TrialId, measure: str, change: str, *levels: float
) -> Step:
    return Step(places[shift.first], places[shift.last], key, measure, change, *levels)
