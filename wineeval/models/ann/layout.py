"""Where each number of a network lies in a flat buffer.

A member's *state* is one flat row: weights, biases, norm scales, norm shifts, running means and
running variances, each kind layer by layer. A stack holds the same blocks in the same order, but
each block for all its members, because that is what batched kernels read and write.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wineeval.models.ann.network import NORM_EPSILON, Network
from wineeval.models.ann.spec import Member

# Matrix kernels round differently when a matrix does not start on a cache line.
CACHE_LINE_FLOATS = 16


class Blocks[Block](NamedTuple):
    """One entry for each layer that has the kind."""

    weights: list[Block]
    biases: list[Block]
    norm_scales: list[Block]
    norm_shifts: list[Block]
    means: list[Block]
    spreads: list[Block]  # biased variance plus epsilon, as the norm kernel reports it


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@dataclass(frozen=True)
class Layout:
    """The shape that the members of a stack share."""

    n_features: int
    hidden: tuple[int, ...]
    n_classes: int
    batch_size: int

    @classmethod
    def of(cls, member: Member) -> Layout:
        return cls(member.x.shape[1], member.settings.hidden, member.n_classes, member.batch_size)

    @property
    def n_outputs(self) -> int:
        return self.n_classes or 1

    @cached_property
    def widths(self) -> list[int]:
        """Input, hidden and output widths, widened so that each matrix fills whole cache lines.

        A ragged input would also take a kernel three times as slow. The added units start at zero,
        get no gradient and are dropped on export.
        """
        side = math.isqrt(CACHE_LINE_FLOATS)
        *widths, last = (round_up(width, side) for width in (self.n_features or 1, *self.hidden))
        return [*widths, round_up(last, CACHE_LINE_FLOATS), self.n_outputs]

    @cached_property
    def shapes(self) -> Blocks[tuple[int, int]]:
        weights = [(n_out, n_in) for n_in, n_out in pairwise(self.widths)]
        biases = [(n_out, 1) for n_out, _ in weights]
        normed = biases[:-2]
        return Blocks(weights, biases, normed, normed, normed, normed)

    @cached_property
    def block_sizes(self) -> list[int]:
        return [math.prod(shape) for kind in self.shapes for shape in kind]

    @cached_property
    def n_state(self) -> int:
        return sum(self.block_sizes)

    @cached_property
    def n_norm_channels(self) -> int:
        return sum(width for width, _ in self.shapes.means)

    @property
    def n_parameters(self) -> int:
        return self.n_state - 2 * self.n_norm_channels

    def split(self, states: Any) -> Blocks[Any]:
        """Views [member, out, in or 1] of an array or tensor of states [member, state]."""
        return self._cut(len(states), lambda start, end: states[:, start:end])

    def split_stack(self, parameters: Any, size: int) -> Blocks[Any]:
        """Views [member, out, in or 1] of a stack's parameters; it has no running statistics."""
        return self._cut(size, lambda start, end: parameters[size * start : size * end], n_kinds=4)

    def _cut(self, size: int, take: Callable[[int, int], Any], n_kinds: int = 6) -> Blocks[Any]:
        blocks: Blocks[Any] = Blocks([], [], [], [], [], [])
        start = 0
        for views, shapes in zip(blocks[:n_kinds], self.shapes, strict=False):
            for shape in shapes:
                end = start + math.prod(shape)
                views.append(take(start, end).reshape(size, *shape))
                start = end
        return blocks

    def variance_from_spread(self, spread: Any) -> Any:
        """BatchNorm's unbiased running variance. One row says nothing about it, so it stays 1."""
        if self.batch_size == 1:
            return spread * 0 + 1
        return (spread - NORM_EPSILON) * (self.batch_size / (self.batch_size - 1))

    def initial_state(self, seed: int) -> NDArray[np.float64]:
        """A state [state] drawn as `nn.Linear` and `nn.BatchNorm1d` draw theirs."""
        random = np.random.default_rng(seed)
        state = np.zeros(self.n_state)  # [state]
        blocks = self._real_units(state)
        for weight, bias in zip(blocks.weights, blocks.biases, strict=True):
            bound = 1 / math.sqrt(max(weight.shape[1], 1))
            weight[:] = random.uniform(-bound, bound, weight.shape)
            bias[:] = random.uniform(-bound, bound, bias.shape)
        for scale, spread in zip(blocks.norm_scales, blocks.spreads, strict=True):
            scale[:] = 1
            spread[:] = (self.batch_size - 1) / self.batch_size + NORM_EPSILON
        return state

    def export(self, state: NDArray[Any], member: Member) -> Network:
        """The network that a state [state] describes."""
        weights, biases, scales, shifts, means, spreads = (
            [block.astype(np.float64) for block in kind] for kind in self._real_units(state)
        )
        variances = [self.variance_from_spread(spread) for spread in spreads]
        scaling = member.target_scaling()
        return Network(weights, biases, scales, shifts, means, variances, self.n_classes, *scaling)

    def _real_units(self, state: NDArray[Any]) -> Blocks[NDArray[Any]]:
        """Views of a state [state] without the added units: [out, in], or [out]."""
        sizes = list(pairwise([self.n_features, *self.hidden, self.n_outputs]))
        weights, *vectors = self.split(state[None])
        return Blocks(
            [block[0, :n_out, :n_in] for block, (n_in, n_out) in zip(weights, sizes, strict=True)],
            *(
                [block[0, :n_out, 0] for block, (_, n_out) in zip(kind, sizes, strict=False)]
                for kind in vectors
            ),
        )
