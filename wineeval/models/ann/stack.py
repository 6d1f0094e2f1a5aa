"""The networks of a stack, and one training step for all of them.

Activations are [member, width, batch]. A step's time goes on dispatch as much as on arithmetic,
so every view and buffer that can be made ahead is, and the backward pass is written out.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from wineeval.models.ann.adam import StackedAdam
from wineeval.models.ann.layers import Linear, Norm
from wineeval.models.ann.layout import Layout, round_up
from wineeval.models.ann.spec import Settings

_NORM_MOMENTUM = 0.1
# Elementwise kernels round a buffer's ragged tail differently, so no buffer has one.
_VECTOR_FLOATS = 64

_relu_backward = torch.ops.aten.threshold_backward.grad_input


class Stack:
    """Independent networks of one layout, with their optimiser."""

    def __init__(
        self, layout: Layout, settings: Sequence[Settings], states: Tensor, features: Tensor
    ) -> None:
        """Start from `states` [member, state], to train on rows of `features` [row, feature]."""
        self.size = size = len(settings)
        self._layout = layout
        self._settings = settings
        self._features = features
        zeros, batch_size = features.new_zeros, layout.batch_size

        n_parameters, n_channels = size * layout.n_parameters, size * layout.n_norm_channels
        rooms = [round_up(count, _VECTOR_FLOATS) for count in (n_parameters, 2 * n_channels)]
        self._state = zeros(sum(rooms))  # [stack state]
        self._positions = self._locate(gap=rooms[0] - n_parameters)  # [member, state]
        self._state[self._positions] = states
        parameters, self._running = self._state.split_with_sizes(
            rooms
        )  # [stack parameter], [stack statistic]
        gradient = torch.zeros_like(parameters)  # [stack parameter]
        self._adam = StackedAdam(
            parameters, gradient, self._positions[:, : layout.n_parameters], settings
        )

        self._seen = torch.zeros_like(self._running)  # [stack statistic], of the latest batch
        self._seen_row = self._seen[None, : 2 * n_channels]  # [1, 2 x stack channel]
        self._seen_spreads = self._seen[n_channels : 2 * n_channels]  # [stack channel]
        self._norm_gradients = gradient[n_parameters - 2 * n_channels : n_parameters]

        # All layers' outputs lie in one buffer, in the order of the biases, and are overwritten
        # by their gradients. So one copy adds every bias and one sum gives every bias's gradient.
        unit_counts = [size * width for width in layout.widths[1:]]
        biases = slice(
            n_parameters - 2 * n_channels - sum(unit_counts), n_parameters - 2 * n_channels
        )
        self._biases = parameters[biases, None]  # [stack unit, 1]
        self._bias_gradients = gradient[biases]  # [stack unit]
        self._outputs = zeros(sum(unit_counts), batch_size)  # [stack unit, batch]
        self._rows = zeros(size * batch_size, layout.widths[0])  # [member x batch, feature]
        self._inputs = self._rows.view(size, batch_size, layout.widths[0]).mT
        scratch = zeros(max(unit_counts), batch_size)  # [stack unit of one layer, batch]

        values, gradients = layout.split_stack(parameters, size), layout.split_stack(gradient, size)
        *hidden, self._last = [
            Linear(weight, weight_gradient, output.view(size, -1, batch_size))
            for weight, weight_gradient, output in zip(
                values.weights,
                gradients.weights,
                self._outputs.split_with_sizes(unit_counts),
                strict=True,
            )
        ]
        self._norms = [
            Norm(scale.view(-1), shift.view(-1), batch_size)
            for scale, shift in zip(values.norm_scales, values.norm_shifts, strict=True)
        ]
        self._hidden = list(zip(hidden, [*self._norms, None], strict=True))
        self._backward_order = [
            (above, scratch[: size * layer.output.shape[1]].view_as(layer.output), norm, layer)
            for (layer, norm), above in zip(self._hidden, [*hidden[1:], self._last], strict=True)
        ][::-1]

    def step(self, rows: Tensor, target: Tensor, slope: Tensor, prediction: Tensor) -> None:
        """Train each member on its batch of `rows` [member x batch], and fill `prediction`.

        `target` and `prediction` are [member, output, batch]: one-hot rows and probabilities, or
        numbers. For either loss, the outputs' gradient is their difference times `slope`
        [member, 1, batch].
        """
        torch.index_select(self._features, 0, rows, out=self._rows)
        self._forward(prediction)
        torch.sub(prediction, target, out=self._last.output).mul_(slope)
        self._backward()
        if self._norms:
            self._collect_from_norms()
        self._adam.step()

    def copy_states(self, members: Tensor, out: Tensor) -> None:
        """Write the present states of `members` [chosen] to `out` [chosen, state or more]."""
        positions = self._positions.index_select(0, members)  # [chosen, state]
        states = self._state.index_select(0, positions.view(-1))  # [chosen x state]
        out[:, : self._layout.n_state] = states.view_as(positions)

    def keeping(self, members: list[int]) -> Stack:
        """A smaller stack in which those members carry on exactly as they would have here."""
        states = self._state[self._positions[members]]  # [kept, state]
        kept = Stack(self._layout, [self._settings[m] for m in members], states, self._features)
        kept._adam.take_over(self._adam, members)
        return kept

    def changing_tensors(self) -> list[Tensor]:
        """Everything that one step hands to the next."""
        return [self._state, *self._adam.changing_tensors()]

    def _forward(self, prediction: Tensor) -> None:
        self._outputs.copy_(self._biases)
        values = self._inputs  # [member, width, batch]
        for layer, norm in self._hidden:
            values = layer.forward(values).relu_()
            if norm:
                values = norm.forward(values)
        values = self._last.forward(values)
        if self._layout.n_classes:
            torch.softmax(values, 1, out=prediction)
        else:
            prediction.copy_(values)

    def _backward(self) -> None:
        for above, scratch, norm, layer in self._backward_order:
            above.find_weight_gradient()
            gradient = above.input_gradient(out=scratch)  # [member, width, batch]
            if norm:
                gradient = norm.backward(gradient, layer.output)
            _relu_backward(gradient, layer.output, 0, grad_input=layer.output)
        layer.find_weight_gradient()
        torch.sum(self._outputs, 1, out=self._bias_gradients)

    def _collect_from_norms(self) -> None:
        norms = self._norms
        gradients = [n.scale_gradient for n in norms] + [n.shift_gradient for n in norms]
        torch.cat(gradients, out=self._norm_gradients)
        statistics = [n.mean for n in norms] + [n.inverse_deviation for n in norms]
        torch.cat(statistics, 1, out=self._seen_row)
        self._seen_spreads.pow_(-2)
        self._running.lerp_(self._seen, _NORM_MOMENTUM)

    def _locate(self, gap: int) -> Tensor:
        """Where each member's state lies, given the gap before the statistics: [member, state]."""
        sizes = [self.size * size for size in self._layout.block_sizes]
        everything = torch.arange(sum(sizes), device=self._state.device)  # [stack state]
        everything[self.size * self._layout.n_parameters :] += gap
        return torch.cat(
            [block.view(self.size, -1) for block in everything.split_with_sizes(sizes)], dim=1
        )
