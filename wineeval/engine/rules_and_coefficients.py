"""The two models that can be read: the tree, and best-subset, both in the columns' own units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.dataset import Dataset
from wineeval.engine.setup import Setup
from wineeval.models.best_subset import SubsetSearch, as_outputs
from wineeval.models.predictor import Predictor
from wineeval.protocol.training import Source, Training
from wineeval.protocol.trial_id import TrialId


@dataclass(frozen=True)
class Tree:
    """A fitted scikit-learn tree whose thresholds are in the units of `features`."""

    estimator: Any
    features: list[str]
    classes: list[str] | None

    def rules(self, depth: int) -> pd.DataFrame:
        """One row for each branch down to that depth: what it says, on how many rows, and when."""
        nodes, rows = self.estimator.tree_, []
        waiting: list[tuple[int, list[str]]] = [(0, [])]
        while waiting:
            node, tests = waiting.pop()
            if nodes.feature[node] >= 0 and len(tests) < depth:
                name, cut = self.features[nodes.feature[node]], nodes.threshold[node]
                waiting.append((nodes.children_right[node], [*tests, f"{name} > {cut:.6g}"]))
                waiting.append((nodes.children_left[node], [*tests, f"{name} <= {cut:.6g}"]))
                continue
            values = nodes.value[node, 0]
            says = {"predicts": values[0]}
            if self.classes:
                says = {"predicts": self.classes[values.argmax()], "share": values.max()}
            rule = " and ".join(tests) or "always"
            rows.append({**says, "rows": nodes.n_node_samples[node], "when": rule})
        return pd.DataFrame(rows)


def readable_tree(predictor: Predictor, data: Dataset) -> Tree:
    names, centres, scales = _units(predictor, data)
    nodes = predictor.estimator.tree_
    splits = nodes.feature >= 0
    columns = nodes.feature[splits]
    nodes.threshold[splits] = nodes.threshold[splits] * scales[columns] + centres[columns]
    return Tree(predictor.estimator, names, _labels(predictor, data) or None)


def subset_tables(predictor: Predictor, setup: Setup, trial: TrialId) -> dict[str, pd.DataFrame]:
    """The best columns of each size on all rows, and the coefficients at the chosen size."""
    [fitted] = setup.derivation(trial).sources
    data, search = setup.data, SubsetSearch(**setup.specs[trial.model].params)
    source = Source(data, setup.experiment.seed, setup.experiment.model_seed)

    def training(place: tuple[int, int], rows: Any) -> Training:
        return Training(source, place, rows, fitted.prepare, fitted.balance)

    sample = training((-1, 0), np.arange(len(data.y))).sample()
    assert sample.preparer is not None
    names = np.array([name for name, _, _ in sample.preparer.outputs(data.schema)])
    fits, subsets = search.best_of_each_size(sample, data.target)
    outputs = as_outputs(sample.y, data.target)
    errors = [((fits.predict(sample.x, s) - outputs) ** 2).sum(axis=1) for s in subsets]
    splits = [(training((f.repeat, f.number), f.train), f.test) for f in setup.folds]
    sizes = {
        "size": range(1, len(subsets) + 1),
        "fitted_mse": np.average(errors, axis=1, weights=sample.weight),
        "held_out_mse": pd.Series(search.held_out_errors(splits)).reindex(range(len(subsets))),
        "columns": [", ".join(names[subset]) for subset in subsets],
    }
    return {"subsets": pd.DataFrame(sizes), "coefficients": _coefficients(predictor, data)}


def _coefficients(predictor: Predictor, data: Dataset) -> pd.DataFrame:
    names, centres, scales = _units(predictor, data)
    slopes = np.atleast_2d(predictor.estimator.coef_) / scales  # [output, column]
    intercepts = predictor.estimator.intercept_ - slopes @ centres
    labels = [f"class {label}" for label in _labels(predictor, data)[-len(slopes) :]]
    table = pd.DataFrame(np.vstack([intercepts, slopes.T]), columns=labels or ["coefficient"])
    table.insert(0, "term", ["(intercept)", *names])
    return table


def _units(predictor: Predictor, data: Dataset) -> tuple[list[str], Any, Any]:
    assert predictor.preparer is not None
    names, centres, scales = zip(*predictor.preparer.outputs(data.schema), strict=True)
    return list(names), np.array(centres), np.array(scales)


def _labels(predictor: Predictor, data: Dataset) -> list[str]:
    return [str(data.target.classes[index]) for index in predictor.present]
