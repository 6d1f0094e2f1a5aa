"""One member's way through training: its epochs, its history and when it stops."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wineeval.models.ann.batches import BatchStream
from wineeval.models.ann.spec import Member

# Until the norms' running statistics have forgotten their start, a classifier answers almost
# evenly. That can be its lowest validation loss, though its answers are worthless.
_SETTLING_STEPS = 100


class Course:
    """It hears of a member's epochs at the end of the round that trained them."""

    def __init__(self, member: Member, start: int) -> None:
        self.member = member
        self.stream = BatchStream(member, start)
        self.epochs = 0
        self.seconds = 0.0
        self.finished = False
        self.kept_state: NDArray[Any] = np.empty(0)  # [state]
        self.train_scores: list[NDArray[Any]] = []  # for each round [step, 2]
        self._valid_scores: list[list[float]] = []  # [epoch, 2]
        self._best_epoch = 0
        self._best_loss = math.inf

    @property
    def steps(self) -> int:
        return self.member.steps_after(self.epochs)

    def fewest_steps(self) -> int:
        """It cannot finish before this step."""
        return self.member.fewest_steps(self._best_epoch)

    def stops(self, up_to_step: int) -> list[int]:
        """The coming steps after which it is validated or kept. Each ends an epoch."""
        member = self.member
        reached = min(up_to_step * member.batch_size // member.n_rows, member.epoch_limit)
        first = self.epochs + 1 if member.n_valid else member.epoch_limit
        return [member.steps_after(epoch) for epoch in range(first, reached + 1)]

    def file_stop(self, state: NDArray[Any], valid_score: list[float]) -> None:
        member = self.member
        self.epochs = self.epochs + 1 if member.n_valid else member.epoch_limit
        self._valid_scores.append(valid_score)
        settled = _SETTLING_STEPS if member.n_classes else 1
        unsettled = member.steps_after(self._best_epoch) < settled
        if valid_score[0] < self._best_loss or unsettled or not member.stops_early:
            self._best_epoch, self._best_loss = self.epochs, valid_score[0]
            self.kept_state = state.copy()  # a view would hold on to the whole round
        self.finished = self.steps >= self.fewest_steps()

    def expected_steps(self) -> int:
        return self.steps if self.finished else self.member.expected_steps(self._best_epoch)

    def history(self) -> dict[str, list[float]]:
        member = self.member
        ends = [member.steps_after(epoch) for epoch in range(self.epochs + 1)]
        steps = np.concatenate(self.train_scores, dtype=np.float64)[: self.steps]  # [step, 2]
        scores = {"train": np.add.reduceat(steps, ends[:-1]) / np.diff(ends)[:, None]}
        if member.n_valid:
            scores["valid"] = np.array(self._valid_scores)
        names = ("loss", "accuracy") if member.n_classes else ("loss",)
        return {
            f"{rows}_{name}": by_epoch[:, column].tolist()
            for rows, by_epoch in scores.items()
            for column, name in enumerate(names)
        }
