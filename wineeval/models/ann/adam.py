"""Adam for a whole stack in one kernel, with a learning rate and weight decay for each member."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from wineeval.models.ann.spec import Settings


class StackedAdam:
    """Equal to one `torch.optim.Adam` a member, whose constructor takes seconds to import dynamo.

    The fused kernel takes a single learning rate. So it runs at rate 1 on each parameter divided
    by its member's rate, which is the same update.
    """

    def __init__(
        self, parameters: Tensor, gradient: Tensor, positions: Tensor, settings: Sequence[Settings]
    ) -> None:
        self._parameters = parameters  # [stack parameter]
        self._gradient = gradient  # [stack parameter]
        self._positions = positions  # [member, parameter], into those two
        self._rates = self._spread([each.learning_rate for each in settings], filler=1)
        decays = [each.weight_decay for each in settings]
        self._decays = self._spread(decays, filler=0) if any(decays) else None

        self._memory = parameters.new_zeros(3, len(parameters))  # [3, stack parameter]
        self._over_rates, self._first_moment, self._second_moment = self._memory
        torch.div(parameters, self._rates, out=self._over_rates)
        self._step_count = parameters.new_zeros((), dtype=torch.float32)  # []

    def step(self) -> None:
        if self._decays is not None:
            self._gradient.addcmul_(self._parameters, self._decays)
        adam(
            [self._over_rates], [self._gradient], [self._first_moment], [self._second_moment], [],
            [self._step_count], fused=True,
            lr=1.0, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8,
            amsgrad=False, maximize=False,
        )  # fmt: skip
        torch.mul(self._over_rates, self._rates, out=self._parameters)

    def take_over(self, other: StackedAdam, members: list[int]) -> None:
        """Carry on from those members of `other`."""
        self._memory[:, self._positions] = other._memory[:, other._positions[members]]
        self._step_count.copy_(other._step_count)

    def changing_tensors(self) -> list[Tensor]:
        return [self._memory, self._step_count]

    def _spread(self, values: list[float], filler: float) -> Tensor:
        """Each member's value at each of its parameters: [stack parameter]."""
        spread = torch.full_like(self._parameters, filler)  # [stack parameter]
        spread[self._positions] = spread.new_tensor(values)[:, None]
        return spread
