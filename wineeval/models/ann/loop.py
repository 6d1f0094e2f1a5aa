"""Training one stack, in rounds of steps.

Within a round the device only steps, and copies a member's state aside when one of its epochs
ends. Scoring, stopping and restacking wait for the round's end, where they are done for many
epochs at once. A member that turns out to have stopped earlier goes back to its copied state.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from wineeval.models.ann.batches import Batches, Table, draw_batches
from wineeval.models.ann.course import Course
from wineeval.models.ann.devices import Step, clock, fastest_step, training_mode
from wineeval.models.ann.layout import CACHE_LINE_FLOATS, Layout, round_up
from wineeval.models.ann.scoring import score, validate
from wineeval.models.ann.spec import Member, Trained
from wineeval.models.ann.stack import Stack

_STEPS_PER_ROUND = 64


class StackLoop:
    """Trains members of one layout, keyed by their index, until `courses` is empty."""

    def __init__(
        self, members: Mapping[int, Member], device: torch.device, dtype: torch.dtype
    ) -> None:
        started = clock(device)
        listed = list(members.values())
        self._device = device
        self._layout = layout = Layout.of(listed[0])
        self._first_size = len(listed)
        self._steps_done = 0
        self._step: Step | None = None
        with training_mode(device):
            self._table = table = Table(listed, device, dtype)
            states = np.stack([layout.initial_state(member.seed) for member in listed])
            self._stack = Stack(
                layout,
                [member.settings for member in listed],
                torch.from_numpy(states).to(device, dtype),  # [member, state]
                table.features,
            )
        self.courses = list(
            map(Course, members, listed, table.train_starts, table.valid_starts, strict=True)
        )
        self._unshared_seconds = clock(device) - started

    def run_round(self) -> list[tuple[int, Trained]]:
        """Train some steps, and return the members that finished."""
        started = clock(self._device)
        courses = self.courses
        first_step = self._steps_done
        with training_mode(self._device):
            self._train_until(self._round_end())
            self._retire_finished()
        seconds = self._unshared_seconds + clock(self._device) - started
        self._unshared_seconds = 0.0

        steps = [(c.steps if c.finished else self._steps_done) - first_step for c in courses]
        seconds_per_step = seconds / sum(steps)
        for course, n_steps in zip(courses, steps, strict=True):
            course.seconds += n_steps * seconds_per_step
        return [(course.index, self._result(course)) for course in courses if course.finished]

    def _round_end(self) -> int:
        """A full round on, or sooner if that lets members leave on their last step."""
        latest = self._steps_done + _STEPS_PER_ROUND
        return max((c.last_step for c in self.courses if c.last_step <= latest), default=latest)

    def _train_until(self, last_step: int) -> None:
        epoch_ends = sorted(
            (step, position)
            for position, course in enumerate(self.courses)
            for step in course.epoch_ends(last_step)
        )
        copies = [end for end in epoch_ends if self.courses[end[1]].needs_state(end[0])]
        batches = self._draw(last_step - self._steps_done)
        predictions, states = self._run_steps(batches, copies)
        self._steps_done = last_step

        step_scores = score(predictions, batches.labels, batches.shares, None)  # [step, member, 2]
        for course, scores in zip(self.courses, step_scores.transpose(0, 1).tolist(), strict=True):
            course.add_step_scores(scores)
        spans = [self.courses[position].valid_span for _, position in copies]
        valid_scores = validate(self._layout, self._table, states, spans).tolist()
        copied = dict(
            zip(copies, zip(states.cpu().numpy(), valid_scores, strict=True), strict=True)
        )
        for end in epoch_ends:
            course = self.courses[end[1]]
            if not course.finished:
                course.end_epoch(*copied.get(end, (None, [])))

    def _draw(self, n_steps: int) -> Batches:
        shape = (n_steps, len(self.courses), self._layout.batch_size)
        rows = np.empty(shape, dtype=np.int64)  # [step, member, batch]
        for position, course in enumerate(self.courses):
            np.add(course.stream.take(n_steps), course.train_start, out=rows[:, position])
        return draw_batches(self._table, rows)

    def _run_steps(self, batches: Batches, copies: list[tuple[int, int]]) -> tuple[Tensor, Tensor]:
        """Train, copying the state of each (step, position) in `copies`, which is sorted.

        Returns predictions [step, member, output, batch] and the states [copy, state].
        """
        layout, stack = self._layout, self._stack
        if layout.n_classes:
            targets = batches.shares.new_zeros(
                len(batches.rows), stack.size, layout.n_classes, layout.batch_size
            ).scatter_(2, batches.labels, 1)  # [step, member, class, batch]
            slopes = batches.shares
        else:
            targets, slopes = batches.labels, 2 * batches.shares  # the derivative of a square
        predictions = torch.empty_like(targets)  # [step, member, output, batch]
        states = targets.new_empty(len(copies), round_up(layout.n_state, CACHE_LINE_FLOATS))
        positions = torch.tensor([position for _, position in copies], device=self._device)
        copies_at = defaultdict(list)
        for index, (step, _) in enumerate(copies):
            copies_at[step].append(index)

        arguments = list(zip(batches.rows, targets, slopes, predictions, strict=True))
        run_step = self._step = self._step or fastest_step(stack, arguments[0])
        for step, step_arguments in enumerate(arguments, self._steps_done + 1):
            run_step(*step_arguments)
            if step in copies_at:
                due = slice(copies_at[step][0], copies_at[step][-1] + 1)
                stack.copy_states(positions[due], states[due])
        return predictions, states

    def _retire_finished(self) -> None:
        staying = [position for position, course in enumerate(self.courses) if not course.finished]
        if 0 < len(staying) < len(self.courses):
            self._step = None
            self._stack = self._stack.keeping(staying)
        self.courses = [self.courses[position] for position in staying]

    def _result(self, course: Course) -> Trained:
        return Trained(
            network=self._layout.export(course.kept_state, course.member),
            epochs=course.epochs,
            steps=course.steps,
            seconds=course.seconds,
            stack_size=self._first_size,
            device=self._table.features.device.type,
            history=course.history,
        )
