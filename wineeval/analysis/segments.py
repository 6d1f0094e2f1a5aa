"""Where a series of noisy numbers changes its level, at once or by degrees."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter

import numpy as np

from wineeval.data.schema import Floats

# A slide takes at least this many changes; fewer are steps.
SHORTEST_SLIDE = 3
# The places tried for each end of a ramp, and how many points' misfit it must save over a step.
_KNOTS, _RAMP_PENALTY = 25, 8


@dataclass(frozen=True)
class Shift:
    """The level moved from the point `first` to the point `last`, which for a step are one."""

    first: int
    last: int
    before: float
    after: float


@dataclass(frozen=True)
class Series:
    """`jump_limits` are how far chance moves each point from the one before. `limit` is how far
    it moves the means of two stretches apart, within a third that holds both."""

    values: Floats
    jump_limits: Floats
    limit: Callable[[range, range, range], float]

    def shifts(self) -> list[Shift]:
        jumps = (1 + np.flatnonzero(np.abs(np.diff(self.values)) > self.jump_limits)).tolist()
        pieces = [range(*ends) for ends in pairwise([0, *jumps, len(self.values)])]
        cuts = sorted([*jumps, *(cut for piece in pieces for cut in self._cuts(piece, piece))])
        found: list[Shift] = []
        for start, cut, stop in zip([0, *cuts], cuts, [*cuts[1:], len(self.values)], strict=False):
            shift = self._shape(start, cut, stop, cut in jumps)
            if found and _continues(found[-1], shift):
                earlier = found.pop()
                shift = Shift(earlier.first, shift.last, earlier.before, shift.after)
            found.append(shift)
        return found

    def _cuts(self, part: range, piece: range) -> list[int]:
        """Binary segmentation. A slide shows best between the part's two ends."""
        if (size := len(part)) < 4:
            return []
        values, lefts = self.values[part], np.arange(2, size - 1)
        sums = np.cumsum(values - values.mean())[lefts - 1]
        best = int(lefts[np.argmax(sums**2 / (lefts * (size - lefts)))])
        end = max(2, size // 4)
        for left, right in ((part[:best], part[best:]), (part[:end], part[-end:])):
            gap = abs(self.values[right].mean() - self.values[left].mean())
            if gap > self.limit(left, right, piece):
                return [
                    *self._cuts(part[:best], piece),
                    part[best],
                    *self._cuts(part[best:], piece),
                ]
        return []

    def _shape(self, start: int, cut: int, stop: int, is_jump: bool) -> Shift:
        """A step by the cut, unless a ramp across it fits the two sides clearly better."""
        values, places = self.values[start:stop], np.arange(start, stop)

        def fitted(low: int, high: int) -> tuple[float, Shift]:
            ramp = np.clip((places - low) / (high - low), 0, 1)
            rise, level = np.polyfit(ramp, values, 1)
            misfit = float(np.square(values - level - rise * ramp).sum())
            return misfit, Shift(low + 1, high, float(level), float(level + rise))

        def knots(first: int, last: int) -> list[int]:
            return np.unique(np.linspace(first, last, _KNOTS).round().astype(int)).tolist()

        if is_jump:  # a slide may lead to it, so only its neighbours say how high it is
            near = self.values[max(start, cut - 3) : cut], self.values[cut : min(stop, cut + 3)]
            return Shift(cut, cut, *(float(np.median(side)) for side in near))
        nearby = range(max(start + 1, cut - SHORTEST_SLIDE), min(stop, cut + SHORTEST_SLIDE + 1))
        misfit, step = min((fitted(at - 1, at) for at in nearby), key=itemgetter(0))
        ramps = [
            fitted(low, high)
            for low in knots(start, cut - 1)
            for high in knots(cut, stop - 1)
            if high - low >= SHORTEST_SLIDE
        ]
        least, slide = min(ramps, key=itemgetter(0), default=(math.inf, step))
        return slide if least * (1 + _RAMP_PENALTY / len(values)) < misfit else step


def _continues(earlier: Shift, later: Shift) -> bool:
    is_alike = (earlier.after > earlier.before) == (later.after > later.before)
    slides = earlier.first < earlier.last or later.first < later.last
    return is_alike and slides and later.first <= earlier.last + 1
