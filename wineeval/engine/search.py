"""Choosing columns and parameters inside a training fold.

A search is a generator: it yields the fits that it wants next and is sent their answers. So the
searches of many folds advance together, and on a card their networks share a stack.
"""

import math
import random
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from wineeval.data.schema import Floats, Ints
from wineeval.data.shuffle import seed_for
from wineeval.data.slices import slices
from wineeval.errors import InputError
from wineeval.experiment import Experiment
from wineeval.models.model import Params, Skipped, Task
from wineeval.protocol.metric import Metric
from wineeval.protocol.outcome import Outcome, Output
from wineeval.protocol.training import Training

MOST_CANDIDATES = 10_000
# Stepwise search goes on with the columns that did best alone, so that width costs only once.
SHORTLIST = 40
# Numbers that wait to be scored.
_ANSWERS_AT_ONCE = 16_000_000

Columns = tuple[int, ...] | None
# A fit, and the rows to predict with it.
Request = tuple[Task, Ints]


@dataclass(frozen=True)
class Search:
    """`max_subsets` is 0 where columns are not searched. `peeks` chooses on the test rows, which
    is the shortcut that the audit measures."""

    candidates: Sequence[Params] = ()
    max_subsets: int = 0
    inner_folds: int = 3
    peeks: bool = False

    def is_exhaustive(self, n_columns: int) -> bool:
        return bool(2**n_columns - 1 <= self.max_subsets)

    def expected_fits(self, n_columns: int) -> int:
        subsets = (
            2**n_columns - 1
            if self.is_exhaustive(n_columns)
            else n_columns + 4 * min(n_columns, SHORTLIST)
        )
        tries = len(self.candidates) + (subsets if self.max_subsets else 0)
        return 1 + tries * (1 if self.peeks else self.inner_folds)

    def choose(
        self, task: Task, test: Ints, metric: Metric
    ) -> Generator[list[Request], list[Output], tuple[Task, dict[str, Any]]]:
        """The task to fit in the end, and what was chosen: columns first, then parameters."""
        chosen: dict[str, Any] = {}
        if not self.candidates and not self.max_subsets:
            return task, chosen
        splits = [(task.training, test)] if self.peeks else task.training.inner(self.inner_folds)
        if not splits:
            raise Skipped("a training fold has too few groups for inner folds")
        contest = _Contest(task, splits, metric)
        columns, params = None, task.params
        if self.max_subsets:
            names = task.training.data.schema.names
            search = contest.exhaustive if self.is_exhaustive(len(names)) else contest.stepwise
            columns = yield from search(len(names))
            chosen["features"] = [names[index] for index in columns or ()]
        if self.candidates:
            scores = yield from contest.scores([(columns, params | c) for c in self.candidates])
            chosen["chosen"] = self.candidates[int(scores.argmax())]
            params = params | chosen["chosen"]
        training = replace(task.training, columns=columns)
        return replace(task, training=training, params=params), chosen


@dataclass(frozen=True)
class _Contest:
    task: Task
    splits: list[tuple[Training, Ints]]
    metric: Metric

    def scores(
        self, tries: list[tuple[Columns, Params]]
    ) -> Generator[list[Request], list[Output], Floats]:
        """Of each try's pooled inner predictions, signed so that more is better."""
        cells = sum(len(rows) for _, rows in self.splits)
        cells *= 1 + self.task.training.data.target.n_classes * self.metric.needs_scores
        scores: list[float] = []
        for part in slices(len(tries), _ANSWERS_AT_ONCE, cells):
            scores += yield from self._scores_together(tries[part])
        if np.isnan(scores).all():
            raise Skipped(f"it has no {self.metric.title} to search by")
        return np.nan_to_num(scores, nan=-math.inf)

    def _scores_together(
        self, tries: list[tuple[Columns, Params]]
    ) -> Generator[list[Request], list[Output], list[float]]:
        threads = self.task.threads
        outputs = yield [
            (Task(replace(training, columns=columns), params, self._seed(training), threads), rows)
            for training, rows in self.splits
            for columns, params in tries
        ]
        data = self.task.training.data
        tested = [rows for _, rows in self.splits]
        whole = Outcome.pooled(data, tested, outputs[:: len(tries)])
        answers = (Output.joined(outputs[index :: len(tries)]) for index in range(len(tries)))
        return [self.metric.sign * self.metric.compute(replace(whole, output=o)) for o in answers]

    def exhaustive(self, n_columns: int) -> Generator[list[Request], list[Output], Columns]:
        every = [c for size in range(n_columns) for c in combinations(range(n_columns), size + 1)]
        scores = yield from self.scores([(columns, self.task.params) for columns in every])
        return every[scores.argmax()]

    def stepwise(self, n_columns: int) -> Generator[list[Request], list[Output], Columns]:
        """Add the best column while that helps; keep all columns if they beat the result."""
        chosen: tuple[int, ...] = ()
        reached, waiting = -math.inf, list(range(n_columns))
        while waiting:
            grown = [tuple(sorted((*chosen, column))) for column in waiting]
            scores = yield from self.scores([(columns, self.task.params) for columns in grown])
            if scores.max() <= reached:
                break
            best, *rest = np.argsort(-scores, kind="stable")[:SHORTLIST]
            chosen, reached, waiting = grown[best], scores[best], [waiting[i] for i in rest]
        everything = tuple(range(n_columns))
        [score] = yield from self.scores([(everything, self.task.params)])
        return everything if score > reached else chosen

    def _seed(self, training: Training) -> int:
        """The same for every try, so that they differ by their merits."""
        if training is self.task.training:
            return self.task.seed
        return seed_for(self.task.seed, *training.key)


def make_candidates(space: dict[str, list[Any]], experiment: Experiment) -> list[Params]:
    """The whole grid, or `budget` distinct points of it drawn at random."""
    if not space:
        return []
    if empty := [name for name, values in space.items() if not values]:
        raise InputError(f"--space gives no value for {empty[0]}")
    total = math.prod(map(len, space.values()))
    wanted = total if experiment.search == "grid" else min(total, experiment.budget)
    if wanted > MOST_CANDIDATES:
        raise InputError(f"{wanted:,} candidates are too many; the limit is {MOST_CANDIDATES:,}")
    points = set(range(total)) if wanted == total else set()
    draw = random.Random(seed_for(experiment.seed, "candidates"))
    while len(points) < wanted:
        points.add(draw.randrange(total))
    candidates = []
    for point in sorted(points):
        candidate = {}
        for name, values in sorted(space.items()):
            point, index = divmod(point, len(values))
            candidate[name] = values[index]
        candidates.append(candidate)
    return candidates
