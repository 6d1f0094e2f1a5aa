"""Train many networks: choose a trainer for each, and run it in rounds of steps.

Stopping is judged between rounds. A member of a stack that turns out to have stopped earlier goes
back to the state that was copied then.
"""

import math
import re
import shlex
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import pairwise

import numpy as np

from wineeval.errors import InputError
from wineeval.models.ann.batches import Trainer
from wineeval.models.ann.course import Course
from wineeval.models.ann.layout import Layout
from wineeval.models.ann.spec import HIDDEN, Member, Settings, Trained
lazy from wineeval.models.ann import compiled, devices, stack

# From this many weights between hidden layers, torch's blocked products beat the kernel's.
_WIDE_WEIGHTS = 2_000_000
# A norm's CUDA kernel may have a row of its grid for each unit of each member.
_GRID_ROWS = 65_535
# Bounds a round's copied states, and with them its time.
_ROUND_FLOATS = 1 << 25
_FEWEST_ROUND_STEPS = 16
_SECONDS_BETWEEN_REPORTS = 0.25


def train(
    members: Sequence[Member],
    device: str = "cpu",
    dtype: str = "float32",
    on_progress: Callable[[float], None] | None = None,
) -> Iterator[tuple[int, Trained]]:
    """Train every member, and yield (its index, its result) as each finishes.

    `on_progress` gets an estimate of the share done, which never falls and ends at 1. A stack
    that runs out of memory starts its unfinished members again in two halves; a single member
    that does not fit raises MemoryError. A missing device raises InputError.
    """
    _require(device)
    progress = _Progress(members, on_progress)
    waiting = _plan_stacks(members, device)
    while waiting:
        unfinished = {index: members[index] for index in waiting.pop(0)}
        try:
            for index, trained in _train_stack(dict(unfinished), device, dtype, progress):
                del unfinished[index]
                yield index, trained
        except MemoryError:
            if len(unfinished) == 1:
                raise
            waiting[:0] = _divide(list(unfinished), 2)
    if on_progress:
        on_progress(1.0)


def warm_up(device: str = "cpu") -> None:
    """Pay the first-use costs of a device's trainer, so that no timing includes them."""
    _require(device)
    _warm_up(device != "cpu", device, "float32")


@cache
def _warm_up(in_torch: bool, device: str, dtype: str) -> None:
    x, y = np.eye(16), np.arange(16) % 2
    for n_classes in 0, 2:
        member = Member(x, y, n_classes, Settings(HIDDEN["ann2"]), 0, None, x, y)
        trainer = _trainer([member], in_torch, device, dtype)
        trainer.run(np.arange(16).reshape(1, 1, 16), np.zeros((1, 2), np.int64))


def _require(device: str) -> None:
    if device == "cpu":
        return
    if not re.fullmatch(r"cuda(:\d+)?", device):
        raise InputError(f"device must be 'cpu' or 'cuda', not {device!r}")
    install = f"{shlex.quote(sys.executable)} -m pip install"
    if not find_spec("torch"):
        raise InputError(f"a CUDA card needs torch; install it with: {install} torch")
    devices.require_card(device, install)


def _suits_torch(member: Member, device: str) -> bool:
    if member.batch_size == 1:  # which its norm refuses
        return False
    is_wide = sum(map(math.prod, pairwise(member.settings.hidden))) >= _WIDE_WEIGHTS
    return device != "cpu" or (is_wide and find_spec("torch") is not None)


def _trainer(members: list[Member], in_torch: bool, device: str, dtype: str) -> Trainer:
    if in_torch:
        return stack.StackedTrainer(members, dtype, device)
    [member] = members
    return compiled.CompiledTrainer(member, dtype)


def _plan_stacks(members: Sequence[Member], device: str) -> list[list[int]]:
    """The indices in each stack. Members of like length go together, so that few steps are idle."""
    stacks, by_layout = [], defaultdict(list)
    for index, member in enumerate(members):
        if device != "cpu" and _suits_torch(member, device):
            by_layout[Layout.of(member)].append(index)
        else:
            stacks.append([index])
    for layout, indices in by_layout.items():
        indices.sort(key=lambda index: -members[index].expected_steps())
        largest = max(1, _GRID_ROWS // max(layout.sizes[1:-1]))
        stacks += _divide(indices, math.ceil(len(indices) / largest))
    return stacks


def _divide(indices: list[int], n_parts: int) -> list[list[int]]:
    return [part.tolist() for part in np.array_split(indices, n_parts)]


def _train_stack(
    members: dict[int, Member], device: str, dtype: str, progress: _Progress
) -> Iterator[tuple[int, Trained]]:
    indices = sorted(members, key=lambda index: members[index].rates)
    listed = [members[index] for index in indices]
    in_torch = _suits_torch(listed[0], device)
    device = device if in_torch else "cpu"
    _warm_up(in_torch, device, dtype)

    started = time.perf_counter()
    trainer = _trainer(listed, in_torch, device, dtype)
    layout, done = trainer.layout, 0
    longest = _ROUND_FLOATS // (len(listed) * (layout.n_state + 16 * layout.batch_size))
    courses = dict(enumerate(map(Course, listed, trainer.table.starts, strict=True)))
    while courses:
        needed = max(course.fewest_steps() for course in courses.values())
        end = min(needed, done + max(longest, _FEWEST_ROUND_STEPS))
        _run_round(trainer, courses, done, end)
        steps = [(course.steps if course.finished else end) - done for course in courses.values()]
        seconds_per_step = (time.perf_counter() - started) / sum(steps)
        for (position, course), n_steps in zip(list(courses.items()), steps, strict=True):
            course.seconds += n_steps * seconds_per_step
            progress.update(indices[position], done + n_steps, course.expected_steps())
            if course.finished:
                del courses[position]
                network = layout.export(course.kept_state, course.member)
                counts = course.epochs, course.steps, course.seconds, len(listed)
                yield indices[position], Trained(network, *counts, device[:4], course.history())
        done, started = end, time.perf_counter()


def _run_round(trainer: Trainer, courses: dict[int, Course], done: int, end: int) -> None:
    """`courses` are the unfinished ones, by position. The others idle on their first row."""
    starts = np.array(trainer.table.starts)[:, None]  # [member, 1]
    rows = np.empty((end - done, len(starts), trainer.layout.batch_size), np.int64)
    if len(courses) < len(starts):
        rows[:] = starts
    for position, course in courses.items():
        rows[:, position] = course.stream.take(end - done)
    stops = sorted(
        (step - done - 1, position)
        for position, course in courses.items()
        for step in course.stops(end)
    )
    train_scores, valid_scores, states = trainer.run(rows, np.array(stops, np.int64).reshape(-1, 2))
    for position, course in courses.items():
        course.train_scores.append(train_scores[:, position])
    for (_, position), state, score in zip(stops, states, valid_scores.tolist(), strict=True):
        if not courses[position].finished:
            courses[position].file_stop(state, score)


class _Progress:
    """Steps done over steps expected."""

    def __init__(self, members: Sequence[Member], report: Callable[[float], None] | None) -> None:
        self._report = report
        self._done = [0] * len(members)
        self._expected = [member.expected_steps() for member in members]
        self._share = 0.0
        self._reported_at = time.monotonic()

    def update(self, index: int, done: int, expected: int) -> None:
        self._done[index], self._expected[index] = done, expected
        if self._report and time.monotonic() - self._reported_at >= _SECONDS_BETWEEN_REPORTS:
            self._reported_at = time.monotonic()
            self._share = max(self._share, sum(self._done) / sum(self._expected))
            self._report(self._share)
