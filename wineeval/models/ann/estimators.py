"""The network as scikit-learn estimators. They import numba to fit, and not to predict."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from wineeval.models.ann.spec import HIDDEN, Member, Settings
from wineeval.models.ann.trainer import train

_FEWEST_VALIDATION_ROWS = 10


class _Ann(BaseEstimator):
    def __init__(
        self,
        hidden: Sequence[int] = HIDDEN["ann4"],
        *,
        learning_rate: float = Settings.learning_rate,
        weight_decay: float = Settings.weight_decay,
        batch_size: int = Settings.batch_size,
        epochs: int | None = Settings.epochs,
        max_epochs: int = Settings.max_epochs,
        patience: int = Settings.patience,
        validation_share: float = Settings.validation_share,
        unvalidated_epochs: int = Settings.unvalidated_epochs,
        min_steps: int = Settings.min_steps,
        device: str = "cpu",
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.epochs = epochs
        self.max_epochs = max_epochs
        self.patience = patience
        self.validation_share = validation_share
        self.unvalidated_epochs = unvalidated_epochs
        self.min_steps = min_steps
        self.device = device
        self.random_state = random_state

    def _train(self, x: NDArray[Any], y: NDArray[Any], n_classes: int) -> None:
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        random = check_random_state(self.random_state)
        held = _validation_rows(y if n_classes else np.zeros(len(y)), settings, random)  # [row]
        self.scaler_ = StandardScaler().set_output(transform="default").fit(x[~held])
        x = self.scaler_.transform(x)
        seed = int(random.randint(2**31 - 1))
        member = Member(x[~held], y[~held], n_classes, settings, seed, None, x[held], y[held])
        [(_, trained)] = train([member], self.device)
        self.network_ = trained.network
        self.n_epochs_ = trained.epochs
        self.history_ = trained.history

    def _standardised(self, x: Any) -> NDArray[np.float64]:
        check_is_fitted(self, "network_")
        return self.scaler_.transform(validate_data(self, x, reset=False, dtype=np.float64))


class AnnClassifier(ClassifierMixin, _Ann):
    """A batch-norm network for classes. It standardises its inputs and stops early by itself.

    The parameters are those of `Settings`, with `device` ("cpu" or "cuda") and `random_state`.
    Fitting sets `classes_`, `network_`, `n_epochs_` and `history_`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train on finite numbers X [row, feature] and labels y [row]."""
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._train(x, codes, len(self.classes_))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Probabilities [row, class], in the order of `classes_`."""
        x = self._standardised(X)
        return self.network_.predict_proba(x)

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels [row]."""
        x = self._standardised(X)
        return self.classes_[self.network_.predict(x)]


class AnnRegressor(RegressorMixin, _Ann):
    """A batch-norm network for numbers. It standardises inputs and target, and stops early.

    The parameters are those of `Settings`, with `device` ("cpu" or "cuda") and `random_state`.
    Fitting sets `network_`, `n_epochs_` and `history_`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train on finite numbers X [row, feature] and y [row]."""
        x, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self._train(x, y, n_classes=0)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Numbers [row], on the target's own scale."""
        x = self._standardised(X)
        return self.network_.predict(x)


def _validation_rows(
    strata: NDArray[Any], settings: Settings, random: np.random.RandomState
) -> NDArray[np.bool_]:
    """A mask [row] of each stratum's share, rounded down so that it keeps a row to train on."""
    held = np.zeros(len(strata), dtype=bool)
    if settings.epochs is None:
        for stratum in np.unique(strata):
            rows = random.permutation(np.flatnonzero(strata == stratum))
            held[rows[: int(len(rows) * settings.validation_share)]] = True
    return held if held.sum() >= _FEWEST_VALIDATION_ROWS else np.zeros_like(held)
