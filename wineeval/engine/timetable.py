"""What a race can afford before its deadline. Without one, it can afford everything."""

import math
import statistics
import time

from wineeval.engine.heats import Heat
from wineeval.engine.jobs import fold_costs
from wineeval.engine.schedule import Finished
from wineeval.engine.setup import Setup
from wineeval.protocol.blend import MOST_ROWS
from wineeval.protocol.cross_fitting import inner_folds
from wineeval.protocol.trial_id import TrialId

# Shares of the time that is left.
_FOR_A_HEAT, _FOR_THE_FINAL, _FOR_THE_BLEND = 0.35, 0.8, 0.3
_FOR_A_SURE_ANSWER, _FOR_STORING = 0.05, 0.05
_BLEND_SECONDS_A_CELL = 2e-5  # for a candidate and a row, until a heat has timed it


class Timetable:
    """`deadline` is on the clock of `time.monotonic`."""

    def __init__(self, setup: Setup, slots: int, deadline: float) -> None:
        self._setup, self._slots = setup, slots
        self.end_of_final = deadline
        if math.isfinite(deadline):
            self.end_of_final -= _FOR_STORING * self._left()
        self._guessed: dict[TrialId, float] = {}
        self._measured: dict[TrialId, float] = {}
        self._folds_done: dict[TrialId, int] = {}
        self._blend_pace = _BLEND_SECONDS_A_CELL

    def cheapest_first(self, fits: list[TrialId]) -> list[TrialId]:
        """And the unbalanced before the balanced."""
        self._guessed = fold_costs(self._setup, fits)
        return sorted(fits, key=lambda fit: (fit.balance != "none", self._guessed[fit]))

    def end_of_heat(self) -> float:
        return time.monotonic() + _FOR_A_HEAT * self._left()

    def note(self, finished: Finished, heat: Heat) -> None:
        fit = finished.trial
        more = len(self._setup.folds[-1].train) / len(heat.folds[-1].train)
        growth = max(1.0, self._setup.specs[fit.model].model.growth)
        self._measured[fit] = statistics.fmean(f.seconds for f in finished.folds) * more**growth
        self._folds_done[fit] = 0 if heat.by_rows else len(heat.folds)

    def note_blend(self, seconds: float, candidates: int, rows: int) -> None:
        self._blend_pace = seconds / candidates / min(rows, MOST_ROWS)

    def too_slow(self, fits: list[TrialId]) -> list[TrialId]:
        """Those that could not finish even alone, unless that is all of them."""
        if not math.isfinite(self._left()):
            return []
        seconds = self._seconds(fits)
        slow = [fit for fit in fits if seconds[fit] > self._left()]
        return slow if len(slow) < len(fits) else []

    def finalists(self, fits: list[TrialId], blends: bool) -> tuple[list[TrialId], bool]:
        """The first of the fits that there is time for, in the order to fit them, and whether
        they can be blended too. If so, the final ends that much sooner."""
        left = self._left()
        if not math.isfinite(left) or not fits:
            return fits, True
        seconds, spent = self._seconds(fits), 0.0
        chosen: list[TrialId] = []
        to_blend = self._seconds_to_blend_one()
        blends = blends and 2 * to_blend < _FOR_THE_BLEND * left
        for fit in fits:
            if (more := spent + seconds[fit] + to_blend * blends) <= _FOR_THE_FINAL * left:
                chosen, spent = [*chosen, fit], more
        chosen = chosen or [min(fits, key=seconds.__getitem__)]
        self.end_of_final -= blends * len(chosen) * to_blend
        return sorted(chosen, key=lambda fit: seconds[fit] > _FOR_A_SURE_ANSWER * left), blends

    def _left(self) -> float:
        return self.end_of_final - time.monotonic()

    def _seconds(self, fits: list[TrialId]) -> dict[TrialId, float]:
        """On the clock, for the folds that each has left."""
        setup, experiment = self._setup, self._setup.experiment
        inner = inner_folds(setup.data, setup.folds, experiment.inner_folds, experiment.seed)
        folds = len(setup.folds) + sum(map(len, inner.values()))
        ratios = [seconds / self._guessed[fit] for fit, seconds in self._measured.items()]
        usual = statistics.median(ratios or [1])
        each = {fit: self._measured.get(fit, self._guessed[fit] * usual) for fit in fits}
        todo = {fit: folds - self._folds_done.get(fit, 0) for fit in fits}
        return {fit: each[fit] * max(1, todo[fit] / self._slots) for fit in fits}

    def _seconds_to_blend_one(self) -> float:
        setup = self._setup
        return self._blend_pace * min(len(setup.data.y), MOST_ROWS) * (len(setup.folds) + 1)
