"""Where each number of a network lies in its state.

A *state* is one flat row: weights, biases, norm scales, norm shifts, running means and running
variances, each kind layer by layer.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wineeval.models.ann.network import Network
from wineeval.models.ann.spec import Member


class Blocks[Block](NamedTuple):
    """One entry for each layer that has the kind."""

    weights: list[Block]  # [in, out]
    biases: list[Block]  # this and the rest: [1, out]
    scales: list[Block]
    shifts: list[Block]
    means: list[Block]
    variances: list[Block]


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@dataclass(frozen=True)
class Layout:
    """The shape that networks must share to train together."""

    sizes: tuple[int, ...]  # of the input, each hidden layer and the output
    classifies: bool
    batch_size: int
    multiple: int = 1  # which every size is padded to, with zeros

    @classmethod
    def of(cls, member: Member, multiple: int = 1) -> Layout:
        sizes = (member.x.shape[1], *member.settings.hidden, member.n_classes or 1)
        return cls(sizes, member.n_classes > 0, member.batch_size, multiple)

    @cached_property
    def widths(self) -> list[int]:
        return [round_up(size or 1, self.multiple) for size in self.sizes]

    @cached_property
    def shapes(self) -> Blocks[tuple[int, int]]:
        biases = [(1, width) for width in self.widths[1:]]
        normed = biases[:-2]
        return Blocks(list(pairwise(self.widths)), biases, normed, normed, normed, normed)

    @cached_property
    def block_sizes(self) -> list[int]:
        return [math.prod(shape) for kind in self.shapes for shape in kind]

    @cached_property
    def starts(self) -> Blocks[int]:
        return self.by_kind(accumulate(self.block_sizes, initial=0))

    @property
    def n_state(self) -> int:
        return sum(self.block_sizes)

    @property
    def n_parameters(self) -> int:
        """All but the running statistics."""
        return self.n_state - 2 * sum(width for _, width in self.shapes.means)

    def by_kind(self, blocks: Any) -> Blocks[Any]:
        """Sort one item for each block, in a state's order."""
        remaining = iter(blocks)
        return Blocks(*(list(islice(remaining, len(kind))) for kind in self.shapes))

    def initial_state(self, seed: int) -> NDArray[np.float64]:
        """A state [state] drawn as `nn.Linear` and `nn.BatchNorm1d` draw theirs."""
        random = np.random.default_rng(seed)
        state = np.zeros(self.n_state)  # [state]
        blocks = self._real_units(state)
        for weight, bias in zip(blocks.weights, blocks.biases, strict=True):
            bound = 1 / math.sqrt(max(weight.shape[1], 1))
            weight[:] = random.uniform(-bound, bound, weight.shape)
            bias[:] = random.uniform(-bound, bound, bias.shape)
        for ones in blocks.scales + blocks.variances:
            ones[:] = 1
        return state

    def export(self, state: NDArray[Any], member: Member) -> Network:
        """The network that a state [state] describes."""
        weights, biases, scales, shifts, means, variances = (
            [block.astype(np.float64, order="C") for block in kind]
            for kind in self._real_units(state)
        )
        scaling = member.target_scaling()
        return Network(
            weights, biases, scales, shifts, means, variances, member.n_classes, *scaling
        )

    def _real_units(self, state: NDArray[Any]) -> Blocks[NDArray[Any]]:
        """Views of a state [state] without the padding, as a Network's are: [out, in], or [out]."""
        weights = [
            state[start : start + rows * width].reshape(rows, width)[:n_in, :n_out].T
            for start, (rows, width), (n_in, n_out) in zip(
                self.starts.weights, self.shapes.weights, pairwise(self.sizes), strict=True
            )
        ]
        vectors = (
            [state[start : start + size] for start, size in zip(kind, self.sizes[1:], strict=False)]
            for kind in self.starts[1:]
        )
        return Blocks(weights, *vectors)
