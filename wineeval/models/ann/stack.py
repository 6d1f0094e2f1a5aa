"""The networks of a stack, and one training step for all of them.

Activations are [member, width, batch]. A step's time goes on dispatch as much as on arithmetic,
so every view and buffer that can be made ahead is, and the backward pass is written out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from wineeval.models.ann.layout import Blocks, Layout, round_up
from wineeval.models.ann.network import NORM_EPSILON
from wineeval.models.ann.spec import Settings

_NORM_MOMENTUM = 0.1
# Elementwise kernels round a buffer's ragged tail differently, so no buffer has one.
_VECTOR_FLOATS = 64
_ALL_GRADIENTS = (True, True, True)

_norm_backward = torch.ops.aten.native_group_norm_backward.default
_relu_backward = torch.ops.aten.threshold_backward.grad_input


@dataclass(slots=True)
class _Layer:
    """A linear layer's views and buffers, and those of the BatchNorm before it, if any."""

    weight: Tensor  # [member, out, in]
    weight_transposed: Tensor  # [member, in, out]
    bias: Tensor  # [member, out, 1]
    weight_gradient: Tensor  # [member, out, in]
    bias_gradient: Tensor  # [member, out, 1]
    output: Tensor  # [member, out, batch], after the ReLU
    output_gradient: Tensor  # [member, out, batch]


class Stack:
    """Independent networks of one layout, with their Adam state."""

    def __init__(
        self, layout: Layout, settings: Sequence[Settings], states: Tensor, features: Tensor
    ) -> None:
        """Start from `states` [member, state], to train on rows of `features` [row, feature]."""
        self.layout = layout
        self.settings = settings
        self.size = size = len(settings)
        self._features = features
        zeros = features.new_zeros

        n_parameters, n_channels = size * layout.n_parameters, size * layout.n_norm_channels
        parameter_room = round_up(n_parameters, _VECTOR_FLOATS)
        statistic_room = round_up(2 * n_channels, _VECTOR_FLOATS)
        self._state = zeros(parameter_room + statistic_room)  # [stack state]
        self._parameters, self._running = self._state.split([parameter_room, statistic_room])
        self._positions = self._locate(parameter_room - n_parameters)  # [member, state]
        self._state[self._positions] = states
        self._parameter_positions = self._positions[:, : layout.n_parameters]  # [member, parameter]

        self._gradient = zeros(parameter_room)  # [stack parameter]
        self._norm_gradient = self._gradient[n_parameters - 2 * n_channels : n_parameters]
        self._seen = zeros(statistic_room)  # [stack statistic], of the latest batch
        self._seen_statistics = self._seen[: 2 * n_channels]
        self._seen_spreads = self._seen[n_channels : 2 * n_channels]

        # The fused kernel takes one learning rate. So Adam runs at rate 1 on each parameter
        # divided by its member's rate, which is the same update.
        self._rates = self._per_parameter([each.learning_rate for each in settings], filler=1)
        decays = [each.weight_decay for each in settings]
        self._decays = self._per_parameter(decays, filler=0) if any(decays) else None
        self._adam = zeros(3, parameter_room)  # [parameter / rate or moment, stack parameter]
        self._unit_parameters, *moments = self._adam
        torch.div(self._parameters, self._rates, out=self._unit_parameters)
        self._step_count = zeros((), dtype=torch.float32)  # []
        self._one = torch.ones_like(self._step_count)  # []
        self._adam_arguments = (
            [self._unit_parameters], [self._gradient], moments[:1], moments[1:], [],
            [self._step_count],
        )  # fmt: skip

        values, gradients = self._blocks(self._parameters), self._blocks(self._gradient)
        self._layers = [
            _Layer(
                weight, weight.mT, bias, weight_gradient, bias_gradient,
                zeros(size, weight.shape[1], layout.batch_size),
                zeros(size, weight.shape[1], layout.batch_size),
            )
            for weight, bias, weight_gradient, bias_gradient in zip(
                values.weights, values.biases, gradients.weights, gradients.biases, strict=True
            )
        ]  # fmt: skip
        self._norms = [
            (scale.view(-1), shift.view(-1), layer.output.view(1, -1, layout.batch_size))
            for scale, shift, layer in zip(
                values.norm_scales, values.norm_shifts, self._layers, strict=False
            )
        ]
        self._rows = zeros(size * layout.batch_size, layout.n_features)
        self._inputs = self._rows.view(size, layout.batch_size, layout.n_features)
        self._inputs_transposed = self._inputs.mT

    def step(self, rows: Tensor, target: Tensor, share: Tensor, prediction: Tensor) -> None:
        """Train each member on one batch, and write what it predicted to `prediction`."""
        batch_size, layers, norms = self.layout.batch_size, self._layers, self._norms
        torch.index_select(self._features, 0, rows, out=self._rows)
        values = self._inputs_transposed
        inputs, means, inverse_deviations = [], [], []
        for index, layer in enumerate(layers[:-1]):
            values = torch.baddbmm(layer.bias, layer.weight, values, out=layer.output).relu_()
            if index < len(norms):
                scale, shift, channels = norms[index]
                n = channels.shape[1]
                normed, mean, inverse = torch.native_group_norm(
                    channels, scale, shift, 1, n, batch_size, n, NORM_EPSILON
                )
                means.append(mean)
                inverse_deviations.append(inverse)
                values = normed.view_as(values)
            inputs.append(values)
        last = layers[-1]
        if self.layout.n_classes:
            torch.baddbmm(last.bias, last.weight, values, out=last.output)
            torch._softmax(last.output, 1, False, out=prediction)
        else:
            torch.baddbmm(last.bias, last.weight, values, out=prediction)
        gradient = torch.sub(prediction, target, out=last.output_gradient).mul_(share)
        scale_gradients, shift_gradients = [], []
        for index in range(len(layers) - 2, -1, -1):
            layer, above = layers[index], layers[index + 1]
            torch.bmm(gradient, inputs[index].mT, out=above.weight_gradient)
            torch.sum(gradient, 2, keepdim=True, out=above.bias_gradient)
            gradient = torch.bmm(above.weight_transposed, gradient, out=layer.output_gradient)
            if index < len(norms):
                scale, _, channels = norms[index]
                n = channels.shape[1]
                through, scale_gradient, shift_gradient = _norm_backward(
                    gradient.view_as(channels), channels, means[index], inverse_deviations[index],
                    scale, 1, n, batch_size, n, _ALL_GRADIENTS,
                )  # fmt: skip
                scale_gradients.insert(0, scale_gradient)
                shift_gradients.insert(0, shift_gradient)
                gradient = through.view_as(gradient)
            gradient = _relu_backward(gradient, layer.output, 0, grad_input=layer.output_gradient)
        torch.bmm(gradient, self._inputs, out=layers[0].weight_gradient)
        torch.sum(gradient, 2, keepdim=True, out=layers[0].bias_gradient)
        if norms:
            torch.cat(scale_gradients + shift_gradients, out=self._norm_gradient)
            torch.cat(means + inverse_deviations, 1, out=self._seen_statistics[None])
            self._seen_spreads.pow_(-2)
            self._running.lerp_(self._seen, _NORM_MOMENTUM)
        self._update()

    def _update(self) -> None:
        if self._decays is not None:
            self._gradient.addcmul_(self._parameters, self._decays)
        self._step_count.add_(self._one)
        # torch.optim.Adam would import torch._dynamo, which takes longer than a small run.
        torch._fused_adam_(
            *self._adam_arguments, lr=1.0, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8,
            amsgrad=False, maximize=False,
        )  # fmt: skip
        torch.mul(self._unit_parameters, self._rates, out=self._parameters)

    def copy_states(self, members: Tensor, out: Tensor) -> None:
        """Write the present states of `members` [chosen] to `out` [chosen, state]."""
        positions = self._positions.index_select(0, members)  # [chosen, state]
        out[:, : positions.shape[1]] = self._state.index_select(0, positions.view(-1)).view_as(
            positions
        )

    def keeping(self, members: list[int]) -> "Stack":
        """A smaller stack in which those members carry on exactly as they would have here."""
        states = self._state[self._positions[members]]  # [kept, state]
        kept = Stack(self.layout, [self.settings[m] for m in members], states, self._features)
        kept._adam[:, kept._parameter_positions] = self._adam[:, self._parameter_positions[members]]
        kept._step_count.copy_(self._step_count)
        return kept

    def changing_tensors(self) -> list[Tensor]:
        """Everything that one step hands to the next."""
        return [self._state, self._adam, self._step_count]

    def _locate(self, gap: int) -> Tensor:
        """Where each member's state lies, given the gap before the statistics: [member, state]."""
        sizes = [self.size * size for size in self.layout.block_sizes]
        everything = torch.arange(sum(sizes), device=self._state.device)  # [stack state]
        everything[self.size * self.layout.n_parameters :] += gap
        return torch.cat([block.view(self.size, -1) for block in everything.split(sizes)], dim=1)

    def _per_parameter(self, values: list[float], filler: float) -> Tensor:
        """Each member's value at each of its parameters: [stack parameter]."""
        spread = torch.full_like(self._parameters, filler)  # [stack parameter]
        spread[self._parameter_positions] = spread.new_tensor(values)[:, None]
        return spread

    def _blocks(self, flat: Tensor) -> Blocks[Tensor]:
        """Views [member, out, in or 1] of the trained blocks of `flat` [stack parameter]."""
        blocks: Blocks[Tensor] = Blocks([], [], [], [], [], [])
        start = 0
        for views, shapes in zip(blocks[:4], self.layout.shapes, strict=False):
            for shape in shapes:
                end = start + self.size * math.prod(shape)
                views.append(flat[start:end].view(self.size, *shape))
                start = end
        return blocks
