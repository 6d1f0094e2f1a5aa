"""One member's way through training: its epochs, its history and when it stops."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wineeval.models.ann.batches import BatchStream
from wineeval.models.ann.spec import Member

_SCORE_NAMES = ("loss", "accuracy")
# Until the norms' running statistics have forgotten their start, a classifier answers almost
# evenly. That can be its lowest validation loss, though its answers are worthless.
_SETTLING_STEPS = 100


class Course:
    """What the host knows about a member. It hears of epochs some steps after they end."""

    def __init__(self, index: int, member: Member, train_start: int, valid_start: int) -> None:
        self.index = index
        self.member = member
        self.train_start = train_start
        self.valid_span = (valid_start, member.n_valid)
        self.stream = BatchStream(member)
        self.last_step = member.steps_after(member.epoch_limit)
        self.epochs = 0
        self.steps = 0  # up to the end of the latest epoch
        self.seconds = 0.0
        self.finished = False
        self.history: dict[str, list[float]] = {}
        self.kept_state: NDArray[Any] = np.empty(0)  # [state]
        self._best_epoch = 0
        self._best_loss = math.inf
        self._unfiled_scores: list[list[float]] = []  # of the steps since the latest epoch

    def epoch_ends(self, up_to_step: int) -> list[int]:
        """The steps on which its coming epochs end."""
        member = self.member
        reached = min(up_to_step * member.batch_size // member.n_rows, member.epoch_limit)
        return [member.steps_after(epoch) for epoch in range(self.epochs + 1, reached + 1)]

    def needs_state(self, step: int) -> bool:
        """Whether the weights at the end of an epoch on `step` are validated or kept."""
        return self.member.n_valid > 0 or step == self.last_step

    def add_step_scores(self, scores: list[list[float]]) -> None:
        self._unfiled_scores += scores

    def end_epoch(self, state: NDArray[Any] | None, valid_scores: list[float]) -> None:
        """File the next epoch, with its final state [state] if `needs_state` asked for it."""
        member = self.member
        self.epochs += 1
        n_steps = member.steps_after(self.epochs) - self.steps
        self.steps += n_steps
        sums: list[float] = [sum(of) for of in zip(*self._unfiled_scores[:n_steps], strict=True)]
        del self._unfiled_scores[:n_steps]
        counts = (n_steps, n_steps * member.batch_size)
        for name, total, count in zip(_SCORE_NAMES, sums, counts, strict=False):
            self.history.setdefault(f"train_{name}", []).append(total / count)
        if member.n_valid:
            for name, total in zip(_SCORE_NAMES, valid_scores, strict=False):
                self.history.setdefault(f"valid_{name}", []).append(total / member.n_valid)

        self._judge(state, valid_scores)

    def expected_steps(self) -> int:
        return self.steps if self.finished else self.member.expected_steps(self._best_epoch)

    def _judge(self, state: NDArray[Any] | None, valid_scores: list[float]) -> None:
        member = self.member
        self.finished = self.epochs == member.epoch_limit
        if member.stops_early:
            settled = _SETTLING_STEPS if member.n_classes else 1
            if valid_scores[0] < self._best_loss or member.steps_after(self._best_epoch) < settled:
                self._best_epoch, self._best_loss = self.epochs, valid_scores[0]
            stalled = self.epochs - self._best_epoch >= member.settings.patience
            self.finished |= stalled and self.steps >= member.settings.min_steps
        if state is not None and (self._best_epoch == self.epochs or not member.stops_early):
            self.kept_state = state.copy()  # a view would hold on to the whole round
