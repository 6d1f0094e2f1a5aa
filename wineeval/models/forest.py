"""scikit-learn's forests, tree for tree, without the work that their trees and rows repeat."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
lazy from sklearn import config_context

from wineeval.data.copies import identical_rows, same_in_both
from wineeval.data.schema import Floats, Ints
from wineeval.data.target import Values
from wineeval.models.estimator import EstimatorModel
from wineeval.models.model import Task

# With any of these set, the library does it all.
_UNUSUAL = ("class_weight", "max_samples", "monotonic_cst", "oob_score", "categorical_features")
_LARGEST_SEED = np.iinfo(np.int32).max


@dataclass(frozen=True)
class ForestModel(EstimatorModel):
    is_a_mean: bool = True
    slower_for_numbers: float = 2.5  # each split then tries every column

    def train(self, estimator: Any, x: Any, y: Values, weight: Any, device: str) -> Any:
        """The library clones, checks and seeds a generator for each tree, which on a small table
        takes longer than growing it."""
        settings = estimator.get_params()
        if any(settings.get(name) for name in _UNUSUAL) or settings["criterion"] == "poisson":
            # Its threads would add up the trees' answers in any order, which changes the rounding.
            return super().train(estimator, x, y, weight, device).set_params(n_jobs=None)
        shared = {k: settings[k] for k in estimator.estimator_params if k != "random_state"}
        size, is_exact = len(y), estimator.bootstrap or weight is None
        same = _copies(x, y) if is_exact and _counts_no_rows(settings, y) else np.arange(size)
        first = np.unique(same, return_index=True)[1]
        x, y = x[first].astype(np.float32), y[first]
        if y.dtype.kind == "i":  # every tree checks and sorts the labels, and short ones faster
            y = y.astype(np.min_scalar_type(y.max()))
        shares = None if weight is None else weight / np.sum(weight)

        def grown(seeds: Ints) -> list[Any]:
            random, trees = np.random.RandomState(0), []
            with config_context(skip_parameter_validation=True, assume_finite=True):
                for seed in seeds:
                    random.seed(seed)
                    if estimator.bootstrap:
                        drawn = random.choice(size, size, p=shares)
                        counts = np.bincount(same[drawn], None, len(y))
                        random.seed(seed)
                    else:
                        counts = np.bincount(same, weight)
                    tree = type(estimator.estimator)(**shared, random_state=random)
                    trees.append(tree.fit(x, y, counts.astype(float), check_input=False))
            return trees

        forest = np.random.RandomState(estimator.random_state)
        seeds = forest.randint(_LARGEST_SEED, size=estimator.n_estimators)
        if (threads := estimator.n_jobs or 1) == 1:
            return Grove(grown(seeds), x.shape[1])
        with ThreadPoolExecutor(threads) as pool:
            return Grove([*chain(*pool.map(grown, np.array_split(seeds, threads)))], x.shape[1])

    def settle(
        self, estimator: Any, task: Task, present: Ints, labels: list[Any] | None = None
    ) -> None:
        super().settle(estimator, task, present, labels)
        estimator.set_params(n_jobs=task.threads)


def _counts_no_rows(settings: dict[str, Any], y: Values) -> bool:
    """Then copies of a row, such as over-sampling makes, grow the same tree as one heavier row."""
    limits = (settings["min_samples_leaf"], settings["min_samples_split"])
    return y.dtype.kind == "i" and limits == (1, 2) and all(isinstance(n, int) for n in limits)


def _copies(x: Floats, y: Values) -> Any:
    return same_in_both(identical_rows(x), y)


@dataclass(eq=False)
class Grove:
    """The mean of its trees."""

    estimators_: list[Any]
    n_features_in_: int

    def predict(self, x: Floats) -> Floats:
        return self.predict_proba(x)[:, 0]

    def predict_proba(self, x: Floats) -> Floats:
        rows = np.ascontiguousarray(x, np.float32)
        leaves = (tree.tree_.predict(rows).reshape(len(x), -1) for tree in self.estimators_)
        return sum(leaves, np.zeros(1)) / len(self.estimators_)
