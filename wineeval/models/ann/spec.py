"""What to train and what comes back. Nothing here needs numba or torch."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wineeval.errors import InputError
from wineeval.models.ann.network import Network

HIDDEN: dict[str, tuple[int, ...]] = {
    "ann2": (32, 16),
    "ann4": (16, 32, 20, 16),
    "ann7": (16, 32, 64, 64, 32, 20, 16),
}
ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
NORM_MOMENTUM = 0.1
_USUAL_BEST_EPOCH = 20


@dataclass(frozen=True)
class Settings:
    """One network's shape, optimiser and stopping rule. A bad value raises InputError.

    `epochs` trains exactly that long. Without it, a member with validation rows stops after
    `patience` epochs without a lower validation loss, or at `max_epochs`, and keeps its best
    weights; a member with none trains for `unvalidated_epochs`. Patience cannot run out before
    `min_steps`, because a small table's epochs are a step or two each. `validation_share` is for
    whoever holds the validation rows out.
    """

    hidden: tuple[int, ...]
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    batch_size: int = 64
    epochs: int | None = None
    max_epochs: int = 400
    patience: int = 10
    validation_share: float = 0.15
    unvalidated_epochs: int = 200
    min_steps: int = 300

    def __post_init__(self) -> None:
        def require(name: str, holds: bool, wanted: str) -> None:
            if not holds:
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}")

        listed = isinstance(self.hidden, list | tuple) and len(self.hidden) > 0
        widths = listed and all(_is_count(width) for width in self.hidden)
        require("hidden", widths, "a list of layer widths such as [32, 16]")
        object.__setattr__(self, "hidden", tuple(int(width) for width in self.hidden))

        rate, decay, share = self.learning_rate, self.weight_decay, self.validation_share
        require("learning_rate", _is_number(rate) and rate > 0, "a number above 0")
        require("weight_decay", _is_number(decay) and decay >= 0, "a number, 0 or more")
        require("validation_share", _is_number(share) and 0 <= share < 1, "from 0 to below 1")
        require("batch_size", _is_count(self.batch_size, least=2), "a whole number, 2 or more")
        counts = ["max_epochs", "patience", "unvalidated_epochs", "min_steps"]
        for name in counts if self.epochs is None else ["epochs", *counts]:
            require(name, _is_count(getattr(self, name)), "a whole number, 1 or more")


@dataclass(eq=False)
class Member:
    """One network to train. Its result depends on these fields alone."""

    x: NDArray[Any]  # [row, feature], standardised
    y: NDArray[Any]  # [row]: class codes, or numbers on any scale
    n_classes: int  # 0 regresses
    settings: Settings
    seed: int
    weight: NDArray[Any] | None = None  # [row]
    x_valid: NDArray[Any] | None = None  # [validation row, feature]
    y_valid: NDArray[Any] | None = None  # [validation row]

    def __post_init__(self) -> None:
        if self.x.ndim != 2 or not self.n_rows:
            raise ValueError(f"x must be [row, feature] with at least one row, not {self.x.shape}")
        shapes = {"y": (self.n_rows,), "weight": (self.n_rows,), "y_valid": (self.n_valid,)}
        for name, shape in shapes.items():
            values = getattr(self, name)
            left_out = values is None and (name == "weight" or shape == (0,))
            if not left_out and np.shape(values) != shape:
                raise ValueError(f"{name} must have shape {shape}, not {np.shape(values)}")
        # The compiled trainer checks no bounds.
        for codes in (self.y, self.y_valid) if self.n_classes else ():
            if codes is not None and not np.all((codes >= 0) & (codes < self.n_classes)):
                raise ValueError(f"y must hold class codes below {self.n_classes}")

    @property
    def n_rows(self) -> int:
        return len(self.x)

    @property
    def n_valid(self) -> int:
        return 0 if self.x_valid is None else len(self.x_valid)

    @property
    def batch_size(self) -> int:
        """A batch is never padded, so a small table trains at its own size."""
        return int(min(self.settings.batch_size, self.n_rows))

    @property
    def rates(self) -> tuple[float, float]:
        """Adam's learning rate and weight decay."""
        return self.settings.learning_rate, self.settings.weight_decay

    @property
    def stops_early(self) -> bool:
        return self.settings.epochs is None and self.n_valid > 0

    @property
    def epoch_limit(self) -> int:
        if self.stops_early:
            return self.settings.max_epochs
        return self.settings.epochs or self.settings.unvalidated_epochs

    def steps_after(self, epochs: int) -> int:
        """The step on which the last row of that many epochs is trained."""
        return int(-(-epochs * self.n_rows // self.batch_size))

    def fewest_steps(self, best_epoch: int) -> int:
        """The step after which it stops, if no later epoch is better than that one."""
        limit = self.steps_after(self.epoch_limit)
        if not self.stops_early:
            return limit
        patient = self.steps_after(best_epoch + self.settings.patience)
        first_allowed = (self.settings.min_steps - 1) * self.batch_size // self.n_rows + 1
        return min(limit, max(patient, self.steps_after(first_allowed)))

    def expected_steps(self, best_epoch: int = 0) -> int:
        """A guess at all the steps that it will take, given its best epoch so far."""
        return self.fewest_steps(max(best_epoch, _USUAL_BEST_EPOCH))

    def target_scaling(self) -> tuple[float, float]:
        """The mean and standard deviation that standardise the target; class codes stay."""
        if self.n_classes:
            return 0.0, 1.0
        return float(np.mean(self.y, dtype=np.float64)), float(np.std(self.y, dtype=np.float64))


@dataclass(eq=False)
class Trained:
    """A finished member."""

    network: Network
    epochs: int  # those trained, which includes the ones after the best
    steps: int
    seconds: float  # in a stack, its share of the time, by steps
    stack_size: int  # how many members its stack began with
    device: str
    history: dict[str, list[float]]  # one value an epoch


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_count(value: object, least: int = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
