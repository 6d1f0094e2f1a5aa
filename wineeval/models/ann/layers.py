"""A stack's layers, each with its backward pass. Values are [member, width, batch]."""

import torch
from torch import Tensor

from wineeval.models.ann.network import NORM_EPSILON

_norm_backward = torch.ops.aten.native_group_norm_backward.default
_ALL_GRADIENTS = (True, True, True)


class Linear:
    """`output` must hold the bias before `forward`, and its own gradient after it."""

    _input: Tensor  # [member, in, batch]

    def __init__(self, weight: Tensor, weight_gradient: Tensor, output: Tensor) -> None:
        self._weight = weight  # [member, out, in]
        self._transposed = weight.mT  # [member, in, out]
        self._weight_gradient = weight_gradient  # [member, out, in]
        self.output = output  # [member, out, batch]

    def forward(self, values: Tensor) -> Tensor:
        self._input = values
        return self.output.baddbmm_(self._weight, values)

    def find_weight_gradient(self) -> None:
        torch.bmm(self.output, self._input.mT, out=self._weight_gradient)

    def input_gradient(self, out: Tensor) -> Tensor:
        return torch.bmm(self._transposed, self.output, out=out)


class Norm:
    """BatchNorm in training mode, over member x width channels.

    It runs as a group norm of one sample with a group for each channel: the same arithmetic,
    from a CPU kernel that takes half the time of batch norm's.
    """

    mean: Tensor  # [1, channel]
    inverse_deviation: Tensor  # [1, channel]
    scale_gradient: Tensor  # [channel]
    shift_gradient: Tensor  # [channel]

    def __init__(self, scale: Tensor, shift: Tensor, batch_size: int) -> None:
        self._scale = scale  # [channel]
        self._shift = shift  # [channel]
        # The kernels go by these, and ask of the values only that they be contiguous.
        self._sizes = (1, len(scale), batch_size, len(scale))  # samples, channels, length, groups

    def forward(self, values: Tensor) -> Tensor:
        normed, self.mean, self.inverse_deviation = torch.native_group_norm(
            values, self._scale, self._shift, *self._sizes, NORM_EPSILON
        )
        return normed

    def backward(self, gradient: Tensor, values: Tensor) -> Tensor:
        through, self.scale_gradient, self.shift_gradient = _norm_backward(
            gradient, values, self.mean, self.inverse_deviation, self._scale, *self._sizes,
            _ALL_GRADIENTS,
        )  # fmt: skip
        return through
