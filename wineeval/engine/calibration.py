"""A fixed workload, whose time says how fast this core is just now."""

import math
import time
import timeit

import numpy as np

SECONDS_BETWEEN = 0.25
_VALUES = np.sin(np.arange(10_000.0))


def calibrate() -> float:
    """The seconds that a mix of Python and array work takes."""

    def work() -> None:
        sum(index * index for index in range(15_000))
        np.argsort(_VALUES, kind="stable")

    return min(timeit.repeat(work, number=1, repeat=2))


class Calibration:
    """A shared machine changes speed within seconds, so each fit is paired with a recent value."""

    def __init__(self) -> None:
        self._seconds, self._taken = 0.0, -math.inf

    def recent(self) -> float:
        if time.monotonic() - self._taken > SECONDS_BETWEEN:
            self._seconds, self._taken = calibrate(), time.monotonic()
        return self._seconds
