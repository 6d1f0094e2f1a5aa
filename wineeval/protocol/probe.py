"""The leak probe: a quick model's score with a suspect ignored, and with it honoured."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from warnings import catch_warnings

import numpy as np
import pandas as pd
lazy from sklearn import config_context

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Column, Floats, Ints, Schema
from wineeval.data.shuffle import shuffled
from wineeval.libraries import imported
from wineeval.protocol.folds import Split, forward, k_fold

PROBE_ROWS = 2_000
# What is only counted and sorted, to find suspects, can be larger.
SCREEN_ROWS = 5_000
FEWEST_ROWS = 30
SAME_SCORE = 0.03
FOLDS, COLUMNS_PER_SPLIT = 3, 12
FEWEST_TREES, MOST_TREES = 8, 24
# On average these train on two thirds of the rows, as the shuffled folds do.
FORWARD_STARTS = [1 / 2, 2 / 3, 5 / 6]
MANY_LABELS = 8


@dataclass(frozen=True)
class Scores:
    """`differ` is whether ignoring the suspect flatters the model, beyond noise."""

    metric: str
    ignored: float
    honoured: float
    differ: bool

    def told(self, ignored: str, honoured: str) -> str:
        return (
            f"a quick model's {self.metric} is {self.ignored:z.2f} {ignored} and "
            f"{self.honoured:z.2f} {honoured}"
        )


def probe(ignoring: Dataset, honouring: Dataset, is_proven: bool = False) -> Scores:
    """The two hold the same rows, and differ in their features, groups or time.

    Where the suspect `is_proven` to be real, the gap need only be large, not also beyond noise.
    """
    is_classes, y = ignoring.target.kind == "classify", ignoring.y
    if is_classes:
        y = pd.factorize(y)[0]
        truth = np.eye(y.max() + 1)[y]
    else:
        # A few wild targets would decide both scores, and the trees take a tiny variance for none.
        clipped = np.clip(y, *np.quantile(y, [0.005, 0.995]))
        clipped /= abs(clipped).max() or 1
        y = (clipped - clipped.mean()) / (clipped.std() or 1)
        truth = y[:, None]
    both = [_predictions(data, y, truth.shape[1]) for data in (ignoring, honouring)]
    tested = ~np.isnan(both[0] + both[1]).any(axis=1)
    metric = "macro-F1" if is_classes else "R2"
    if not tested.any() or not np.ptp(y):
        return Scores(metric, 0.0, 0.0, differ=False)
    losses = [((each - truth)[tested] ** 2).sum(axis=1) for each in both]
    if is_classes:
        ignored, honoured = (_macro_f1(y[tested], each[tested].argmax(axis=1)) for each in both)
    else:
        ignored, honoured = (1 - float(loss.mean()) for loss in losses)
    # Absolute errors, or one far row's square would drown what all the others show.
    gain = losses[1] - losses[0] if is_classes else np.sqrt(losses[1]) - np.sqrt(losses[0])
    by_group = np.bincount(honouring.groups[tested], gain - gain.mean())
    is_clear = is_proven or gain.sum() > 2 * np.sqrt((by_group**2).sum())
    # Near an R2 of 1, a small gap is a large error.
    least = SAME_SCORE if is_classes else np.clip(1 - ignored, SAME_SCORE / 3, SAME_SCORE)
    # A score that shows no skill flatters nobody, unless the future is worse than the mean.
    flatters = ignored - honoured > least and (ignored > 0 or honouring.time is not None)
    return Scores(metric, ignored, honoured, bool(is_clear and flatters))


def sample(units: Ints, most: int = PROBE_ROWS) -> Ints:
    """About `most` rows, in whole units; of a very large unit, a part."""
    if len(units) <= most:
        return np.arange(len(units))
    sizes = np.bincount(units)
    largest = max(most // 40, most // len(sizes))
    order = shuffled(len(sizes), 0)
    chosen = np.zeros(len(sizes), bool)
    chosen[order[np.cumsum(np.minimum(sizes, largest)[order]) <= most]] = True
    rows = np.flatnonzero(chosen[units])
    draws = shuffled(len(rows), 1) / len(rows)
    return rows[draws * sizes[units[rows]] < largest]


def without(data: Dataset, names: Iterable[str]) -> Dataset:
    gone = set(names)
    kept = [index for index, name in enumerate(data.schema.names) if name not in gone]
    return replace(data, x=data.x[:, kept], schema=Schema([data.schema.columns[i] for i in kept]))


def with_column(data: Dataset, values: Floats | Ints, is_labels: bool = False) -> Dataset:
    column = Column("", "text" if is_labels else "number", "float64", [])
    x = np.column_stack([data.x, values.astype(np.float64)])
    return replace(data, x=x, schema=Schema([*data.schema.columns, column]))


def _predictions(data: Dataset, y: Floats, width: int) -> Floats:
    """A small forest's, for each row that is tested: a number, or a share for each class."""
    is_classes = data.target.kind == "classify"
    # The constant keeps a table of no features legal.
    ranks = np.column_stack([*map(_ranks, data.x.T), np.zeros(len(y))])
    labels = [ranks[:, i] for i in data.schema.indices("text") if ranks[:, i].max() >= MANY_LABELS]
    predicted = np.full((len(y), width), np.nan)
    trees = int(np.clip(FEWEST_TREES * PROBE_ROWS / 2 / len(y), FEWEST_TREES, MOST_TREES))
    random = np.random.RandomState(0)
    for train, test in _splits(data):
        means = [_label_means(codes.astype(np.int64), y, train) for codes in labels]
        x = np.column_stack([ranks, *means]).astype(np.float32)
        per_split = min(x.shape[1], max(COLUMNS_PER_SPLIT, int(np.sqrt(x.shape[1]))))
        kind = imported(f"sklearn.tree:ExtraTree{'Classifier' if is_classes else 'Regressor'}")
        tree = kind(max_features=per_split, random_state=random)
        outputs = np.unique(y[train]).astype(int) if is_classes else np.zeros(1, int)
        x_train, x_test, total = x[train], x[test], np.zeros((len(test), width))
        # scikit-learn warns of many small classes; the run itself has more to say about those.
        with config_context(skip_parameter_validation=True), catch_warnings(action="ignore"):
            for _ in range(trees):
                tree.fit(x_train, y[train], check_input=False)
                total[:, outputs] += tree.tree_.predict(x_test).reshape(len(test), -1)
        predicted[test] = total / trees
    return predicted


def _splits(data: Dataset) -> list[Split]:
    rows = np.arange(len(data.y))
    splits = (
        k_fold(data, rows, FOLDS, 0) if data.time is None else forward(data, rows, FORWARD_STARTS)
    )
    return [(train, test) for train, test in splits if len(train) and len(test)]


def _ranks(column: Floats) -> Ints:
    """Gaps come last."""
    return np.unique(column, return_inverse=True)[1]


def _label_means(codes: Ints, y: Floats, train: Ints) -> Floats:
    """The mean target of each row's label, from training rows outside the row's own fifth."""
    fifth = np.full(len(y), 5)
    fifth[train] = shuffled(len(train), 0) % 5
    sums, counts = np.zeros((2, codes.max() + 1, 6))
    np.add.at(sums, (codes[train], fifth[train]), y[train] - y[train].mean())
    np.add.at(counts, (codes[train], fifth[train]), 1)
    others = counts.sum(axis=1)[codes] - counts[codes, fifth]
    return (sums.sum(axis=1)[codes] - sums[codes, fifth]) / (others + 0.5)


def _macro_f1(y: Ints, predicted: Ints) -> float:
    size = max(y.max(), predicted.max()) + 1
    right, true, said = (np.bincount(v, minlength=size) for v in (y[y == predicted], y, predicted))
    return float((2 * right[true > 0] / (true + said)[true > 0]).mean())
