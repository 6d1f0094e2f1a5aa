"""Train many networks at once: sort them into stacks, and train each stack in turn."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from wineeval.models.ann.course import Course
from wineeval.models.ann.devices import cuda_available, find_device
from wineeval.models.ann.layout import CACHE_LINE_FLOATS, Layout
from wineeval.models.ann.loop import StackLoop
from wineeval.models.ann.spec import HIDDEN, Member, Settings, Trained

__all__ = ["Trained", "cuda_available", "train", "warm_up"]

# Beyond this many floats in one step, a CPU stack loses more to cache misses than it saves.
_CPU_STACK_FLOATS = 2_000_000
_CUDA_STACK_MEMBERS = 4096
# The norm kernel's grid has a row for each channel of each member.
_CUDA_NORM_GROUPS = 65_535
_SECONDS_BETWEEN_REPORTS = 0.25


def train(
    members: Sequence[Member],
    device: str = "cpu",
    dtype: torch.dtype = torch.float32,
    on_progress: Callable[[float], None] | None = None,
) -> Iterator[tuple[int, Trained]]:
    """Train every member, and yield (its index, its result) as each finishes.

    `on_progress` gets an estimate of the share done, which never falls and ends at 1. A stack
    that runs out of device memory starts its unfinished members again in two halves; a single
    member that does not fit raises `torch.OutOfMemoryError`. A missing device raises InputError.
    """
    found = find_device(device)
    progress = _Progress(members, on_progress)
    waiting = _plan_stacks(members, found)
    while waiting:
        unfinished = {index: members[index] for index in waiting.pop(0)}
        try:
            for index, trained in _train_stack(unfinished, found, dtype, progress):
                del unfinished[index]
                yield index, trained
        except torch.OutOfMemoryError:
            if len(unfinished) == 1:
                raise
            waiting[:0] = _divide(list(unfinished), 2)
    progress.finish()


def warm_up(device: str = "cpu") -> None:
    """Pay the device's and the kernels' first-use costs, so that no timing includes them."""
    x, y = np.eye(16), np.arange(16) % 2
    settings = Settings(HIDDEN["ann2"], epochs=1)
    members = [Member(x, y, n_classes, settings, 0, None, x, y) for n_classes in (0, 2, 2)]
    list(train(members, device))


class _Progress:
    """Steps done over steps expected."""

    def __init__(self, members: Sequence[Member], report: Callable[[float], None] | None) -> None:
        self._report = report
        self._done = [0] * len(members)
        self._expected = [member.expected_steps() for member in members]
        self._share = 0.0
        self._reported_at = time.monotonic()

    def update(self, courses: Sequence[Course]) -> None:
        if not self._report:
            return
        for course in courses:
            self._done[course.index] = course.steps
            self._expected[course.index] = course.expected_steps()
        if time.monotonic() - self._reported_at >= _SECONDS_BETWEEN_REPORTS:
            self._reported_at = time.monotonic()
            self._share = max(self._share, sum(self._done) / sum(self._expected))
            self._report(self._share)

    def finish(self) -> None:
        if self._report:
            self._report(1.0)


def _train_stack(
    members: dict[int, Member], device: torch.device, dtype: torch.dtype, progress: _Progress
) -> Iterator[tuple[int, Trained]]:
    loop = StackLoop(members, device, dtype)
    while courses := loop.courses:
        finished = loop.run_round()
        progress.update(courses)
        yield from finished


def _plan_stacks(members: Sequence[Member], device: torch.device) -> list[list[int]]:
    """The indices in each stack. Members of like length go together, so that stacks stay full."""
    by_layout = defaultdict(list)
    for index in sorted(range(len(members)), key=lambda index: -members[index].expected_steps()):
        by_layout[Layout.of(members[index])].append(index)
    return [
        stack
        for layout, indices in by_layout.items()
        for stack in _divide(indices, math.ceil(len(indices) / _largest_stack(layout, device)))
    ]


def _largest_stack(layout: Layout, device: torch.device) -> int:
    if layout.batch_size % CACHE_LINE_FLOATS:
        return 1  # its activations would be aligned, and so rounded, by position
    if device.type == "cuda":
        return max(1, min(_CUDA_STACK_MEMBERS, _CUDA_NORM_GROUPS // max(layout.widths[1:-1])))
    # Beside each parameter: its gradient, its rate and three numbers of Adam's.
    floats = 6 * layout.n_parameters + 3 * sum(layout.widths) * layout.batch_size
    return max(1, _CPU_STACK_FLOATS // floats)


def _divide(indices: list[int], n_parts: int) -> list[list[int]]:
    return [part.tolist() for part in np.array_split(indices, n_parts)]
