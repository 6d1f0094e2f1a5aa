"""Where a series of noisy numbers changes its level, at once or by degrees."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np

from wineeval.data.schema import Floats

# A slide takes at least this many changes; fewer are steps.
SHORTEST_SLIDE = 3
# The places tried for each end of a ramp.
_KNOTS = 25
# A ramp costs as much as two steps, and a step so many points' squared error.
_COST = 8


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
        edges = [0, *cuts, len(self.values)]
        levels = [float(self.values[start:stop].mean()) for start, stop in pairwise(edges)]
        found = []
        # Cuts that follow each other in one direction may be the stairs of a slide.
        for (is_jump, _), run in groupby(
            range(1, len(levels)), lambda i: (edges[i] in jumps, levels[i] > levels[i - 1])
        ):
            places = list(run)
            if not is_jump and (slide := self._slide(edges[places[0] - 1 : places[-1] + 2])):
                found.append(slide)
            else:
                found += [self._step(edges[i - 1 : i + 2], is_jump) for i in places]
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

    def _step(self, edges: list[int], is_jump: bool) -> Shift:
        start, cut, stop = edges
        if is_jump:  # a slide may lead to it, so only its neighbours say how high it is
            near = self.values[max(start, cut - 3) : cut], self.values[cut : min(stop, cut + 3)]
            return Shift(cut, cut, *(float(np.median(side)) for side in near))
        steps = (self._ramp(start, at - 1, at, stop) for at in range(start + 1, stop))
        return min(steps, key=itemgetter(0))[1]

    def _slide(self, edges: list[int]) -> Shift | None:
        """The ramp across these cuts, if it fits better than they do, for what each costs."""
        start, first, last, stop = edges[0], edges[1], edges[-2], edges[-1]
        cuts = [self._step(edges[i : i + 3], False).first for i in range(len(edges) - 2)]
        stairs = np.split(self.values[start:stop], sorted({cut - start for cut in cuts}))
        by_stairs = sum(stair.var() * len(stair) for stair in stairs)
        ramps = [
            self._ramp(start, low, high, stop)
            for low in _knots(start, first - 1)
            for high in _knots(last, stop - 1)
            if high - low >= SHORTEST_SLIDE
        ]
        misfit, slide = min(ramps, key=itemgetter(0), default=(math.inf, None))
        cost = _COST / (stop - start)
        return slide if misfit * (1 + cost) < by_stairs * (1 + cost * (len(cuts) - 1)) else None

    def _ramp(self, start: int, low: int, high: int, stop: int) -> tuple[float, Shift]:
        """The best fit that is level up to `low` and from `high` on, and its squared error."""
        values, ramp = self.values[start:stop], np.interp(range(start, stop), (low, high), (0, 1))
        centred = ramp - ramp.mean()
        rise = float(centred @ values / (centred @ centred))
        level = float(values.mean() - rise * ramp.mean())
        misfit = float(np.square(values - level - rise * ramp).sum())
        return misfit, Shift(low + 1, high, level, level + rise)


def _knots(first: int, last: int) -> list[int]:
    return np.unique(np.linspace(first, last, _KNOTS).round().astype(int)).tolist()
