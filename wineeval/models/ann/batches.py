"""The members' rows on the device, and the order in which each member sees its own."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wineeval.models.ann.layout import Layout
from wineeval.models.ann.spec import Member


class Table:
    """The training rows of all members, then their validation rows, in one copy."""

    def __init__(self, members: Sequence[Member], device: torch.device, dtype: torch.dtype) -> None:
        parts: list[tuple[Member, Any, Any, Any]] = [(m, m.x, m.y, m.weight) for m in members]
        parts += [(m, m.x_valid, m.y_valid, None) for m in members]
        starts = [0, *accumulate(0 if x is None else len(x) for _, x, _, _ in parts)]
        self.train_starts = starts[: len(members)]
        self.valid_starts = starts[len(members) : -1]

        layout = Layout.of(members[0])
        features = torch.zeros(starts[-1], layout.widths[0], dtype=dtype)  # [row, feature]
        labels = torch.empty(starts[-1], dtype=torch.long if layout.n_classes else dtype)
        weights = torch.ones(starts[-1], dtype=dtype)  # [row], like the labels
        for (member, x, y, weight), start, end in zip(parts, starts, starts[1:], strict=False):
            if end > start:
                features.numpy()[start:end, : layout.n_features] = x
                labels.numpy()[start:end] = _standardised(y, member)
                if weight is not None:
                    weights.numpy()[start:end] = weight
        self.features = features.to(device)
        self.labels = labels.to(device)
        self.weights = weights.to(device)


def _standardised(y: NDArray[Any], member: Member) -> NDArray[Any]:
    mean, deviation = member.target_scaling()
    return (np.asarray(y, dtype=np.float64) - mean) / (deviation or 1)


class BatchStream:
    """One shuffle of a member's rows after another, cut into full batches."""

    def __init__(self, member: Member) -> None:
        self._n_rows, self._batch_size = member.n_rows, member.batch_size
        # torch reads only 32 bits of a seed.
        mixed_seed = int(np.random.SeedSequence([member.seed, 1]).generate_state(1)[0])
        self._generator = torch.Generator().manual_seed(mixed_seed)
        self._waiting = np.empty(0, dtype=np.int64)  # [row]

    def take(self, n_steps: int) -> NDArray[np.int64]:
        """The next batches, as row numbers [step, batch]."""
        if self._n_rows == self._batch_size:  # order within a batch changes nothing
            return np.broadcast_to(np.arange(self._n_rows), (n_steps, self._n_rows))
        wanted = n_steps * self._batch_size
        if wanted > len(self._waiting):
            shuffles = [
                torch.randperm(self._n_rows, generator=self._generator).numpy()
                for _ in range(len(self._waiting), wanted, self._n_rows)
            ]
            self._waiting = np.concatenate([self._waiting, *shuffles])
        taken, self._waiting = self._waiting[:wanted], self._waiting[wanted:]
        return taken.reshape(n_steps, self._batch_size)


class Batches(NamedTuple):
    """The batches of a run of steps."""

    rows: Tensor  # [step, member x batch], into the table
    labels: Tensor  # [step, member, 1, batch]
    shares: Tensor  # [step, member, 1, batch]: each row's part in its batch's loss


def draw_batches(table: Table, row_numbers: NDArray[np.int64]) -> Batches:
    """Look up `row_numbers` [step, member, batch]."""
    n_steps, n_members, batch_size = row_numbers.shape
    rows = torch.from_numpy(row_numbers).to(table.features.device).view(-1)  # [every row]
    shape = (n_steps, n_members, 1, batch_size)
    weights = table.weights.index_select(0, rows).view(shape)
    # A batch of weightless rows has no gradient, where 0 / 0 would end the member.
    totals = weights.sum(3, keepdim=True).clamp_min_(torch.finfo(weights.dtype).tiny)
    labels = table.labels.index_select(0, rows).view(shape)
    return Batches(rows.view(n_steps, -1), labels, weights.div_(totals))
