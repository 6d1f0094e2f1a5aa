"""A target that is worked out from several columns: a sum, a difference, a product or a ratio."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from math import prod

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Floats, Ints
from wineeval.protocol.probe import FEWEST_ROWS, sample

# Shares of the target's variance that are left unexplained.
CLOSE, EXACT = 1e-3, 1e-5
# Real books have slips, so only this share of the rows need obey.
OBEYING = 0.9
ROWS_FOR_A_WEIGHT = 25
ROWS, MOST_COLUMNS, MOST_PAIRED, MOST_TERMS_IF_PAIRED = 600, 200, 12, 4

# The product of these columns, each to its power.
type Term = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Formula:
    """A weighted sum of terms or, `in_logs`, of their logarithms. `is_bookkeeping` if its weights
    are ones that a person would write."""

    names: list[str]
    terms: list[Term]
    weights: Floats
    in_logs: bool
    is_bookkeeping: bool

    @property
    def kind(self) -> str:
        if self.in_logs:
            return "a product or ratio"
        return "a sum or difference" if max(map(len, self.terms)) == 1 else "a formula"

    def result(self, data: Dataset) -> Floats:
        """In the target's order, if not on its scale."""
        return np.nan_to_num(_values(data, self.terms, self.in_logs)) @ self.weights


def find_formula(data: Dataset) -> Formula | None:
    target = data.target
    if target.kind == "classify" and (target.n_classes < 4 or isinstance(target.classes[0], str)):
        return None
    data = data.only(sample(np.arange(len(data.y)), ROWS))
    y = target.as_numbers(data.y)
    if not 1e-50 < abs(y).max() < 1e50:
        return None
    for terms, in_logs, most in _families(data, y):
        values = _values(data, terms, in_logs)
        for wanted in (_log(y), y) if in_logs else (y,):
            fitted = _fit(values, wanted, most)
            if fitted:
                chosen, weights, is_bookkeeping = fitted
                used = [terms[index] for index in chosen]
                parts = {name for term in used for name, _ in term}
                if len(parts) > 1:
                    names = [name for name in data.schema.names if name in parts]
                    return Formula(names, used, weights, in_logs, is_bookkeeping)
    return None


def _families(data: Dataset, y: Floats) -> Iterator[tuple[list[Term], bool, int]]:
    """The terms to choose from, whether to take their logarithms, and how many may be chosen."""
    columns = data.schema.indices("number", "date", "boolean")
    if len(columns) < 2:
        return
    x = np.nan_to_num(data.x[:, columns])
    strength = abs(_standard(x).T @ _standard(y))
    ranked = [data.schema.columns[i].name for i in columns[np.argsort(-strength, kind="stable")]]
    singles: list[Term] = [
        ((name, 1),) for name in sorted(ranked[:MOST_COLUMNS], key=data.schema.names.index)
    ]
    yield singles, False, len(y) // 5
    yield singles, True, len(y) // 5
    products: list[Term] = [((a, 1), (b, 1)) for a, b in combinations(ranked[:MOST_PAIRED], 2)]
    ratios: list[Term] = [((a, 1), (b, -1)) for a, b in permutations(ranked[:MOST_PAIRED], 2)]
    triples: list[Term] = [tuple((n, 1) for n in three) for three in combinations(ranked[:6], 3)]
    yield [*singles, *products, *ratios, *triples], False, MOST_TERMS_IF_PAIRED


def _values(data: Dataset, terms: list[Term], in_logs: bool) -> Floats:
    """NaN where a term has no value."""
    columns = dict(zip(data.schema.names, data.x.T, strict=True))
    with np.errstate(all="ignore"):
        values = np.column_stack([prod(columns[name] ** power for name, power in t) for t in terms])
    values[~(abs(values) < 1e50)] = np.nan
    values[abs(values) < 1e-50] = 0
    return _log(values) if in_logs else values


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


def _standard(values: Floats) -> Floats:
    """Centred, and each column of length 1 or 0."""
    scaled = values / np.maximum(abs(values).max(axis=0), 1e-300)
    centred = scaled - scaled.mean(axis=0)
    length = np.linalg.norm(centred, axis=0)
    return centred / np.where(length > 1e-12, length, np.inf)


def _fit(values: Floats, y: Floats, most: int) -> tuple[list[int], Floats, bool] | None:
    """The terms that make up the target, their weights, and whether that looks like bookkeeping."""
    usable = np.flatnonzero(~np.isnan(y))
    if len(usable) < max(FEWEST_ROWS, len(y) / 2):
        return None
    x, rows = np.nan_to_num(values), usable
    for _ in range(3):
        chosen = _choose(x[rows], y[rows], most)
        if not chosen:
            return None
        weights, errors = _least_squares(x[:, chosen], y, rows)
        # An empty cell adds nothing to some sums, and hides a part of others.
        complete = usable[~np.isnan(values[usable][:, chosen]).any(axis=1)]
        judged = complete if len(complete) >= max(FEWEST_ROWS, len(usable) / 2) else usable
        rows = judged[np.argsort(abs(errors[judged]), kind="stable")[: int(OBEYING * len(judged))]]
        variance = y[rows].var()
        if not variance or errors[rows].var() > 0.25 * variance:
            return None
    # A target that is nearly always 0 would obey anything.
    if errors[rows].var() > CLOSE * variance or len(np.unique(y[rows])) < 4:
        return None
    # Nor may a long tail pass for precision.
    if (
        np.median(abs(errors[rows]))
        > 0.05 * abs(y[rows] - np.median(y[rows]))[y[rows] != np.median(y[rows])].mean()
    ):
        return None
    sizes = abs(weights)
    rounded = np.array([float(f"{weight:.3g}") for weight in weights])
    is_plain = sizes.max() <= 1.02 * sizes.min()
    is_round = (x[rows][:, chosen] @ (weights - rounded)).var() <= max(
        errors[rows].var(), 1e-12 * variance
    )
    is_exact = errors[rows].var() <= max(EXACT * variance, _last_digit(y) ** 2 / 10)
    is_bookkeeping = bool(is_plain or (is_round and is_exact))
    # Enough free weights fit a few rows of anything.
    if len(chosen) * ROWS_FOR_A_WEIGHT > len(rows) and not is_bookkeeping:
        return None
    return chosen, weights, is_bookkeeping


def _last_digit(y: Floats) -> float:
    """The step to which the target was rounded."""
    return float(np.nanmin(np.diff(np.unique(y))))


def _least_squares(x: Floats, y: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """The weights that fit `rows`, and every row's error."""
    x, y = x - x[rows].mean(axis=0), y - y[rows].mean()
    scale = np.maximum(abs(x[rows]).max(axis=0), 1e-300)
    weights = np.linalg.lstsq(x[rows] / scale, y[rows])[0] / scale
    return weights, y - x @ weights


def _choose(x: Floats, y: Floats, most: int) -> list[int]:
    """Forward selection, with room for detours; then the terms that are not needed go again."""
    x, y = _standard(x), _standard(y)
    chosen: list[int] = []
    directions: list[Floats] = []
    left, fresh, pull = float(y @ y), (x**2).sum(axis=0), x.T @ y
    while len(chosen) < 2 * most and left > 1e-12:
        gains = np.where(fresh > 1e-9, pull**2 / np.maximum(fresh, 1e-9), 0)
        best = int(gains.argmax())
        # Two large columns explain little each, and their difference everything: always try two.
        if not gains[best] or (len(chosen) >= 4 and gains[best] < 5 * left / len(y)):
            break
        overlap = x.T @ x[:, best] - sum(each * each[best] for each in directions)
        directions.append(overlap / np.sqrt(fresh[best]))
        pull = pull - directions[-1] * pull[best] / np.sqrt(fresh[best])
        left, fresh = left - gains[best], fresh - directions[-1] ** 2
        chosen.append(best)
    while len(chosen) > 1:
        inverse = np.linalg.pinv(x[:, chosen].T @ x[:, chosen], hermitian=True)
        losses = (inverse @ (x[:, chosen].T @ y)) ** 2 / np.diag(inverse)
        if losses.min() > max(15 * left / len(y), 1e-9) and len(chosen) <= most:
            break
        left += losses.min()
        del chosen[int(losses.argmin())]
    return sorted(chosen)
