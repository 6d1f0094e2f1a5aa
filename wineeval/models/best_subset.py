"""`best-subset`: columns chosen by least squares, their number by inner folds."""

import time
from dataclasses import dataclass, replace

import numpy as np

from wineeval.data.schema import Floats, Ints
from wineeval.data.target import Target, Values
from wineeval.errors import InputError, require_known
from wineeval.models.estimator import EstimatorModel
from wineeval.models.gram import LeastSquares
from wineeval.models.model import Fitted, Params, Task, fit_sample
from wineeval.options import choice, whole
from wineeval.protocol.balance import inverse_frequency
from wineeval.protocol.training import Sample, Training

_PARSERS = {
    "size": whole(1),
    "max_size": whole(1),
    "inner_folds": whole(2),
    "criterion": choice("mse", "level_mse"),
}


@dataclass(frozen=True)
class SubsetSearch:
    """`size` fixes the number of columns; otherwise inner folds choose up to `max_size`."""

    size: int | None = None
    max_size: int = 50
    inner_folds: int = 5
    criterion: str = "mse"

    def best_of_each_size(self, sample: Sample, target: Target) -> tuple[LeastSquares, list[Ints]]:
        by_level = self.criterion == "level_mse"
        judge = inverse_frequency(target.levels(sample.y)) if by_level else None
        fits = LeastSquares(sample.x, as_outputs(sample.y, target), sample.weight, judge)
        return fits, fits.best_of_each_size(
            self.size or min(self.max_size, max(1, len(sample.y) - 2))
        )

    def held_out_errors(self, splits: list[tuple[Training, Ints]]) -> Floats:
        """The mean squared error at each size, of subsets chosen on each split's training rows."""
        errors = []
        for training, test in splits:
            data, sample = training.data, training.sample()
            assert sample.preparer is not None
            fits, subsets = self.best_of_each_size(sample, data.target)
            x, y = sample.preparer.transform(data.x[test]), as_outputs(data.y[test], data.target)
            weight = np.ones(len(test))
            if self.criterion == "level_mse" or training.balance != "none":
                weight = inverse_frequency(data.target.levels(data.y[test]))
            if (own := data.weight) is not None:
                weight = weight * own[test] / own.mean()
            errors.append([weight @ ((fits.predict(x, s) - y) ** 2).sum(axis=1) for s in subsets])
        sizes, rows = min(map(len, errors)), sum(len(test) for _, test in splits)
        return np.sum([fold[:sizes] for fold in errors], axis=0) / rows


def as_outputs(y: Values, target: Target) -> Floats:
    """[row, output]: the number, or an indicator for each class."""
    return (
        y[:, None]
        if target.kind == "regress"
        else 1.0 * (y[:, None] == np.arange(target.n_classes))
    )


@dataclass(frozen=True)
class BestSubsetModel(EstimatorModel):
    def check(self, params: Params, target: Target) -> None:
        require_known("parameter", params, _PARSERS)
        for name, value in params.items():
            try:
                if value is not None or name != "size":
                    _PARSERS[name](value)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None

    def fit_one(self, task: Task, device: str) -> Fitted:
        data, search = task.training.data, SubsetSearch(**task.params)
        sample = task.training.sample()
        assert sample.preparer is not None
        started = time.perf_counter()
        fits, subsets = search.best_of_each_size(sample, data.target)
        if search.size is None and (splits := task.training.inner(search.inner_folds)):
            subsets = subsets[: search.held_out_errors(splits).argmin() + 1]
        columns, searched = subsets[-1], time.perf_counter() - started

        preparer = replace(sample.preparer, kept=sample.preparer.kept[columns])
        x, estimator = sample.x[:, columns], self.build({}, data.target)
        fitted = fit_sample(
            replace(sample, preparer=preparer),
            data.target,
            lambda y: self.train(estimator, x, y, sample.weight, device),
        )
        fitted.seconds += searched
        fitted.details["columns"] = [name for name, _, _ in preparer.outputs(data.schema)]
        if not fits.exhaustive:
            fitted.notes.append("stepwise search: too many subsets to try all")
        return fitted
