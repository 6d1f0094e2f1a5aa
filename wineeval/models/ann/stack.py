"""The trainer in torch: independent networks of one layout, stacked so that they step together."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, groupby, islice

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from torch.optim.adam import adam

from wineeval.models.ann.batches import Round, Table
from wineeval.models.ann.devices import captured, training_mode
from wineeval.models.ann.layout import Layout
from wineeval.models.ann.network import NORM_EPSILON
from wineeval.models.ann.spec import ADAM_BETAS, ADAM_EPSILON, NORM_MOMENTUM, Member


class _Group:
    """The parameters of neighbouring members that share a learning rate and a weight decay.

    It calls Adam as a function. The class takes seconds to load, and would open any card even to
    train on the CPU.
    """

    def __init__(self, parameters: list[Tensor], rates: tuple[float, float]) -> None:
        self._rates = rates
        self._first, self._second = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
        self._counts = [p.new_zeros((), dtype=torch.float32) for p in parameters]
        self.parameters = [p.requires_grad_() for p in parameters]
        self.tensors = [*parameters, *self._first, *self._second, *self._counts]

    @torch.no_grad()
    def step(self, gradients: Iterable[Tensor]) -> None:
        adam(
            self.parameters, [gradient.contiguous() for gradient in gradients],
            self._first, self._second, [], self._counts,
            lr=self._rates[0], weight_decay=self._rates[1], beta1=ADAM_BETAS[0],
            beta2=ADAM_BETAS[1], eps=ADAM_EPSILON, fused=True, amsgrad=False, maximize=False,
        )  # fmt: skip


class StackedTrainer:
    def __init__(self, members: Sequence[Member], dtype: DTypeLike, device: str) -> None:
        self.layout = layout = Layout.of(members[0])
        self.table = table = Table(members, layout.widths[0], dtype)
        self._device = device
        with training_mode(device):
            self._features, self._labels, self._weights = (
                self._send(array) for array in (table.features, table.labels, table.weights)
            )
            valid_rows = [torch.from_numpy(rows) for rows in table.valid_rows]
            padded = pad_sequence(valid_rows, batch_first=True, padding_value=-1).to(device)
            self._valid_rows, self._is_valid = padded.clamp_min(0), padded >= 0  # [member, row]
            self._rows = padded.new_zeros(len(members), layout.batch_size)  # [member, batch]

            initial = np.array([layout.initial_state(member.seed) for member in members], dtype)
            flat = self._send(initial).split_with_sizes(layout.block_sizes, 1)
            blocks = [  # each [member, out, in or 1]
                block.reshape(-1, *shape).mT.clone(memory_format=torch.contiguous_format)
                for block, shape in zip(flat, chain(*layout.shapes), strict=True)
            ]
            n_learned = len(blocks) - 2 * len(layout.shapes.means)
            self._running = blocks[n_learned:]
            self._groups = []
            for rates, same in groupby(range(len(members)), lambda index: members[index].rates):
                own = list(same)
                self._groups.append(_Group([block[own] for block in blocks[:n_learned]], rates))
            self._graphs: list[Callable[[], Tensor]] = []
            if device != "cpu":
                self._capture()

    def run(self, rows: NDArray[np.int64], stops: NDArray[np.int64]) -> Round:
        """The host waits for the device only at the end."""
        step, copy_states, validate = self._graphs or (self._step, self._states, self._validate)
        with training_mode(self._device):
            batches, stopping = self._send(rows), self._send(stops[:, 1].copy())
            train_scores = self._labels.new_empty(*rows.shape[:2], 2)  # [step, member, 2]
            valid_scores = self._labels.new_empty(len(stops), 2)  # [stop, 2]
            states = self._labels.new_empty(len(stops), self.layout.n_state)  # [stop, state]
            bounds = np.searchsorted(stops[:, 0], range(len(rows) + 1)).tolist()
            for index, batch in enumerate(batches):
                self._rows.copy_(batch)
                train_scores[index] = step()
                if bounds[index] < bounds[index + 1]:
                    due = slice(bounds[index], bounds[index + 1])
                    states[due] = copy_states()[stopping[due]]
                    valid_scores[due] = validate()[stopping[due]]
            return Round(*(each.cpu().numpy() for each in (train_scores, valid_scores, states)))

    def _step(self) -> Tensor:
        scores = self._scores(self._rows, None)  # [member, 2]
        parameters = [parameter for group in self._groups for parameter in group.parameters]
        gradients = iter(torch.autograd.grad(scores[:, 0].sum(), parameters))
        for group in self._groups:
            group.step(islice(gradients, len(group.parameters)))
        return scores.detach()

    @torch.no_grad()
    def _validate(self) -> Tensor:
        """Padding is harmless here, because the norms use their running statistics."""
        if not self._valid_rows.numel():
            return self._labels.new_zeros(len(self._rows), 2)
        return self._scores(self._valid_rows, self._is_valid)

    def _scores(self, rows: Tensor, is_valid: Tensor | None) -> Tensor:
        """The mean loss and the accuracy [member, 2] on `rows` [member, row]."""
        outputs = self._forward(self._features[rows].mT, training=is_valid is None)
        labels = self._labels[rows]  # [member, row]
        weights = self._weights[rows] if is_valid is None else is_valid.to(labels.dtype)
        # A batch of weightless rows has no gradient, where 0 / 0 would end the member.
        shares = weights / weights.sum(1, keepdim=True).clamp_min(torch.finfo(labels.dtype).tiny)
        if self.layout.classifies:
            losses = -outputs.log_softmax(1).gather(1, labels.long()[:, None])[:, 0]
        else:
            losses = (outputs[:, 0] - labels).square()  # [member, row]
        right = (outputs.argmax(1) == labels).to(labels.dtype)  # [member, row]
        accuracy = right.mean(1) if is_valid is None else (right * shares).sum(1)  # [member]
        return torch.stack([(losses * shares).sum(1), accuracy], 1)

    def _forward(self, values: Tensor, training: bool) -> Tensor:
        """[member, feature, row] to [member, output, row]."""
        blocks = self.layout.by_kind(self._blocks())
        n_norms = len(blocks.means)
        for layer, weights in enumerate(blocks.weights):
            inputs = values.relu() if layer == n_norms + 1 else values
            values = torch.baddbmm(blocks.biases[layer], weights, inputs)  # [member, width, row]
            if layer < n_norms:
                scales, shifts, means, variances = (kind[layer].view(-1) for kind in blocks[2:])
                channels = values.relu().flatten(0, 1)[None]  # [1, member x width, row]
                values = functional.batch_norm(
                    channels,
                    means,
                    variances,
                    scales,
                    shifts,
                    training,
                    NORM_MOMENTUM,
                    NORM_EPSILON,
                ).view_as(values)
        return values

    def _blocks(self) -> list[Tensor]:
        """Each [member, out, in or 1], in a state's order."""
        by_block = zip(*(group.parameters for group in self._groups), strict=True)
        return [torch.cat(parts) if parts[1:] else parts[0] for parts in by_block] + self._running

    @torch.no_grad()
    def _states(self) -> Tensor:
        """[member, state]"""
        return torch.cat([block.mT.flatten(1) for block in self._blocks()], 1)

    def _capture(self) -> None:
        """Capturing runs real steps first, and they must not count as training."""
        changing = [*chain(self._running, *(group.tensors for group in self._groups))]
        before = [tensor.detach().clone() for tensor in changing]
        self._graphs = [captured(work) for work in (self._step, self._states, self._validate)]
        for tensor, saved in zip(changing, before, strict=True):
            tensor.detach().copy_(saved)

    def _send(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self._device)
