"""What every model is: a description of what it can do, and a way to fit many training sets."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wineeval.data.target import Target, Values
from wineeval.models.predictor import Predictor
from wineeval.protocol.training import Input, Sample, Training

Params = dict[str, Any]
Progress = Callable[[float], None]


class Skipped(Exception):
    """The model cannot take part in this trial. The message is the reason."""


@dataclass(frozen=True)
class Task:
    """One fit. It holds no test row. Only a model that `is_a_mean` gets several `threads`."""

    training: Training
    params: Params
    seed: int
    threads: int = 1


@dataclass
class Fitted:
    """`y` is what it was trained on, after balancing. `details` are stored with the fold. It is
    `outside` where its model is."""

    predictor: Predictor
    seconds: float
    y: Values
    notes: list[str]
    device: str = "cpu"
    details: dict[str, Any] = field(default_factory=dict)
    history: dict[str, list[float]] | None = None
    outside: bool = False


@dataclass(frozen=True)
class Model:
    """A registry entry.

    `input` is what it is given to learn from.
    `pace` is roughly the seconds that 1,000 rows of 11 columns take, and `growth` the exponent
    in rows; they order the work and estimate the time left. Past `max_rows` training rows it
    runs only when named. `space` holds the values that tuning tries. A model that is not
    `balanced` is fitted on the rows as they are, whatever the balancing. One that `blends` is
    never fitted: it is a weighted mean of the run's other models. One that `is_a_mean` averages
    many random fits of its own, and gives the same result on any number of threads.
    """

    summary: str
    input: Input = "scaled"
    defaults: Params = field(default_factory=dict)
    space: dict[str, list[Any]] = field(default_factory=dict)
    pace: float = 0.1
    growth: float = 1.1
    slower_for_numbers: float = 1.0
    max_rows: int | None = None
    is_default: bool = True
    cuda: bool = False
    stacks: bool = False
    outside: bool = False
    balanced: bool = True
    blends: bool = False
    is_a_mean: bool = False

    def unsuited(self, target: Target, balance: str) -> str | None:
        """Why it cannot run on this target under this balancing, if it cannot."""
        return None

    def may_seed_itself(self, params: Params, target: Target) -> bool:
        """Whether it could hold a fixed seed that is out of reach."""
        return False

    def check(self, params: Params, target: Target) -> None:
        """Raise InputError for a wrong parameter name or value."""
        raise NotImplementedError

    def load(self, target: Target) -> None:
        """Import what fitting needs, so that no timing includes it."""

    def warm_up(self, device: str) -> None:
        """Pay first-use costs in the process that will fit."""

    def cost(self, rows: int, columns: int, params: Params) -> float:
        return float(self.pace * (rows / 1000) ** self.growth * max(1, columns / 11) ** 0.6)

    def fit(
        self, tasks: Sequence[Task], device: str, progress: Progress
    ) -> Iterator[tuple[int, Fitted]]:
        """Yield (the task's index, its result) as each is done, in any order."""
        for index, task in enumerate(tasks):
            yield index, self.fit_one(task, device)
            progress((index + 1) / len(tasks))

    def fit_one(self, task: Task, device: str) -> Fitted:
        raise NotImplementedError


def fit_sample(
    sample: Sample,
    target: Target,
    train: Callable[[Values], Any],
    by_argmax: bool = True,
    threads: int = 1,
) -> Fitted:
    """Time `train(y)`, where the classes that the sample holds are numbered from 0. The seconds of
    several `threads` are added up, so that all fits are timed as on one core."""
    clock = time.process_time if threads > 1 else time.perf_counter
    present, y = np.empty(0, np.int64), sample.y.copy()
    if target.kind == "classify":
        present, y = np.unique(y, return_inverse=True)
    started = clock()
    estimator = None if len(present) == 1 else train(y)
    seconds = clock() - started
    predictor = Predictor(estimator, sample.preparer, target.n_classes, present, by_argmax)
    return Fitted(predictor, seconds, sample.y, [sample.note] if sample.note else [])
