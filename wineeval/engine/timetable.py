"""What a race can afford before its deadline. Without one, it can afford everything."""

import math
import statistics
import time

from wineeval.engine.heats import Heat
from wineeval.engine.jobs import fold_costs, preparing_seconds
from wineeval.engine.schedule import Finished
from wineeval.engine.setup import Setup
from wineeval.protocol.blend import MOST_ROWS
from wineeval.protocol.cross_fitting import inner_folds
from wineeval.protocol.trial_id import TrialId

# Shares of the time that is left.
_FOR_THE_HEATS, _FOR_THE_FINAL, _FOR_THE_BLEND, _FOR_A_SURE_ANSWER = 0.45, 0.9, 0.3, 0.15
# To score and store the last trials: so many seconds, and so many more for each cell of
# a trial's predictions.
_TO_END, _TO_END_A_CELL, _CELLS_BESIDES_SCORES = 0.45, 1.2e-6, 4
_SHORTEST_HEAT = 0.3
_BLEND_SECONDS_A_CELL = 1e-5  # for a candidate and a row, until a heat has timed it
# A fit's time grows at least as this power of its rows, though a small fit is partly overhead.
_LEAST_GROWTH = 0.7


class Timetable:
    """`deadline` is on the clock of `time.monotonic`."""

    def __init__(self, setup: Setup, slots: int, deadline: float) -> None:
        self._setup, self._slots = setup, slots
        tested = sum(len(fold.test) for fold in setup.folds)
        cells = tested * (setup.data.target.n_classes + _CELLS_BESIDES_SCORES)
        self.end_of_final = deadline - _TO_END
        self.end_of_final -= min(_TO_END_A_CELL * cells, self._left() / 2)
        self._end_of_heats = time.monotonic() + _FOR_THE_HEATS * self._left()
        self._guessed: dict[TrialId, float] = {}
        # A full fold's seconds, as is likely and at the least.
        self._measured: dict[TrialId, tuple[float, float]] = {}
        self._folds_done: dict[TrialId, int] = {}
        self._blend_pace = _BLEND_SECONDS_A_CELL

    def cheapest_first(self, fits: list[TrialId]) -> list[TrialId]:
        """And the unbalanced before the balanced."""
        self._guessed |= fold_costs(self._setup, [f for f in fits if f not in self._guessed])
        return sorted(fits, key=lambda fit: (fit.balance != "none", self._guessed[fit]))

    def end_of_heat(self, heats_left: int) -> float | None:
        """None where it is not worth starting."""
        now = time.monotonic()
        seconds = (self._end_of_heats - now) * 2 / (heats_left + 1)
        return now + seconds if seconds > _SHORTEST_HEAT or not self._measured else None

    def is_done(self, fit: TrialId) -> bool:
        return self._folds_done.get(fit) == len(self._setup.folds)

    def note(self, finished: Finished, heat: Heat) -> None:
        fit, full, small = finished.trial, self._setup.folds[-1], heat.folds[-1]
        fitting, predicting = (
            statistics.fmean(fold.facts[name] for fold in finished.folds)
            for name in ("fit_s", "predict_s")
        )
        more, growth = len(full.train) / len(small.train), self._setup.specs[fit.model].model.growth
        predicting *= len(full.test) / len(small.test)
        likely, least = (fitting * more**power for power in (max(1, growth), _LEAST_GROWTH))
        self._measured[fit] = likely + predicting, least + predicting
        if not heat.by_rows:
            self._folds_done[fit] = max(self._folds_done.get(fit, 0), len(heat.folds))

    def note_blend(self, seconds: float, candidates: int, rows: int) -> None:
        self._blend_pace = seconds / candidates / min(rows, MOST_ROWS)

    def too_slow(self, fits: list[TrialId]) -> list[TrialId]:
        """Those that could not finish even alone. The cheapest kind always gets its chance."""
        seconds = self._seconds(fits, at_least=True)
        spared = self.cheapest_first(fits)[:1]
        return [fit for fit in fits if seconds[fit] > max(0, self._left()) and fit not in spared]

    def surest(self, ranked: list[TrialId]) -> TrialId | None:
        """The best unbalanced fit that needs little of the time, or else the cheapest kind."""
        if not math.isfinite(self._left()):
            return None
        seconds = self._seconds([fit for fit in ranked if fit.balance == "none"] or ranked)
        most = _FOR_A_SURE_ANSWER * self._left()
        quick = (fit for fit in seconds if fit in self._measured and seconds[fit] <= most)
        return next(quick, self.cheapest_first(ranked)[0])

    def finalists(self, fits: list[TrialId], blends: bool) -> tuple[list[TrialId], bool]:
        """The fits in the order to fit them, and whether they can be blended too; if so, the final
        ends that much sooner. Those that are unlikely to finish come last."""
        left = self._left()
        if not math.isfinite(left) or not fits:
            return fits, True
        seconds, spent = self._seconds(fits), 0.0
        likely: list[TrialId] = []
        for fit in fits:
            if spent + seconds[fit] <= _FOR_THE_FINAL * left or self.is_done(fit):
                likely, spent = [*likely, fit], spent + seconds[fit]
        to_blend = self._seconds_to_blend_one() * sum(fit.balance == "none" for fit in likely)
        blends = blends and to_blend < _FOR_THE_BLEND * left
        self.end_of_final -= blends * to_blend
        rest = sorted((fit for fit in fits if fit not in likely), key=seconds.__getitem__)
        return likely + rest, blends

    def _left(self) -> float:
        return self.end_of_final - time.monotonic()

    def _seconds(self, fits: list[TrialId], at_least: bool = False) -> dict[TrialId, float]:
        """On the clock, for the folds that each has left."""
        if not math.isfinite(self._left()):
            return dict.fromkeys(fits, 0.0)
        setup, experiment = self._setup, self._setup.experiment
        inner = inner_folds(setup.data, setup.folds, experiment.inner_folds, experiment.seed)
        folds = len(setup.folds) + sum(map(len, inner.values()))
        measured = {fit: seconds[at_least] for fit, seconds in self._measured.items()}
        usual = statistics.median([measured[fit] / self._guessed[fit] for fit in measured] or [1])
        preparing, found = preparing_seconds(setup), {}
        for fit in fits:
            rounds = math.ceil((folds - self._folds_done.get(fit, 0)) / self._slots)
            found[fit] = rounds * (measured.get(fit, self._guessed[fit] * usual) + preparing)
        return found

    def _seconds_to_blend_one(self) -> float:
        setup = self._setup
        return self._blend_pace * min(len(setup.data.y), MOST_ROWS) * (len(setup.folds) + 1)
