"""What a model is handed: training rows, prepared and balanced on demand, and inner splits."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, is_dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from cachetools import LRUCache

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Floats, Ints
from wineeval.data.shuffle import seed_for
from wineeval.data.target import Values
from wineeval.protocol.balance import BALANCINGS, Recipe
from wineeval.protocol.folds import Split, hold_out, k_fold
from wineeval.protocol.prepare import Preparer, prepared_width
from wineeval.protocol.steps import Steps, inliers

# What a model is given: the table itself, or a matrix of numbers in their own units or scaled.
type Input = Literal["raw", "unscaled", "scaled"]

MATRIX_BYTES = 64 << 20
RECIPE_BYTES = 32 << 20


class Source:
    """A data set, with bounded caches through which models share the work on each fold."""

    def __init__(self, data: Dataset, seed: int, model_seed: int = 0) -> None:
        self.data, self.seed, self.model_seed = data, seed, model_seed
        # Apart, so that large matrices never evict the small results that were slow to find.
        self.matrices: LRUCache[Hashable, Any] = _cache(MATRIX_BYTES)
        self.recipes: LRUCache[Hashable, Any] = _cache(RECIPE_BYTES)


@dataclass(frozen=True)
class Sample:
    """`x` is prepared by `preparer`, or coded where that is None. `source` indexes the Dataset.
    A coded one also has the user's own `table`, if the Dataset has."""

    x: Floats
    y: Values
    weight: Floats | None
    source: Ints
    preparer: Preparer | None
    note: str
    table: pd.DataFrame | None = None

    def as_dataset(self, data: Dataset) -> Dataset:
        """A coded sample's rows, in place of those that it was made from."""
        made = replace(data.only(self.source), x=self.x)
        if made.own is None or self.table is None:
            return made
        return replace(made, own=replace(made.own, rows=self.table, is_restored=True))


@dataclass(frozen=True)
class Training:
    """`key` names `rows` for caches and seeds. `columns` narrows the features to a subset.
    `reseed` is the fold's. Rows of weight zero are left out, unless it `keeps_weightless` ones."""

    source: Source
    key: tuple[Hashable, ...]
    rows: Ints
    prepare: str = "none"
    balance: str = "none"
    columns: tuple[int, ...] | None = None
    reseed: int = 0
    keeps_weightless: bool = False

    @property
    def data(self) -> Dataset:
        return self.source.data

    def seed(self, *names: Hashable) -> int:
        """For the randomness that a new model seed changes."""
        return seed_for(self.source.seed, self.source.model_seed + self.reseed, *names)

    def with_weightless_rows(self) -> Training:
        weight = self.data.weight
        if weight is None or weight[self.rows].all():
            return self
        return replace(self, key=(*self.key, "weightless"), keeps_weightless=True)

    def kept_rows(self) -> Ints:
        """The rows that have weight, and that the outlier step leaves."""
        most, data, rows = Steps.parse(self.prepare).outliers, self.data, self.rows
        if (weight := data.weight) is not None and not self.keeps_weightless:
            rows = rows[weight[rows] > 0] if weight[rows].any() else rows
        if most is None:
            return rows

        def find() -> Ints:
            numbers = data.x[np.ix_(rows, data.schema.indices("number"))]
            kept = inliers(numbers, data.y[rows], data.target, most)
            return rows[kept] if len(kept) > 1 else rows

        return _cached(self.source.recipes, (self.key, "inliers", most), find)

    def preparer(self, scaled: bool = True) -> Preparer:
        key = self.key, self.prepare, scaled
        return _cached(self.source.recipes, key, lambda: self._learn(scaled)[0])

    def sample(self, given: Input = "scaled") -> Sample:
        """The balanced training set; a raw one is coded. Its `x` is shared: do not change it."""
        raw, scaled = given == "raw", given == "scaled"
        recipe, rows = self._recipe(), self.kept_rows()
        source = rows[recipe.source]
        preparer = None if raw else self.preparer(scaled)
        x = self._cooked(recipe) if raw else self._balanced(recipe, scaled)
        if preparer is not None and self.columns is not None:
            narrow = preparer.only(self.columns)
            x = x.compress(np.isin(preparer.origins, self.columns), axis=1)
            x, preparer = np.zeros((len(x), 1)) if narrow.blank else x, narrow
        weight = recipe.weight
        if (own := self.data.weight) is not None:
            weight = own[source] * (1 if weight is None else weight)
        table = self._table(recipe, source, x) if raw else None
        return Sample(x, self.data.y[source], weight, source, preparer, recipe.note, table)

    def inner(self, k: int) -> list[tuple[Training, Ints]]:
        """Up to k (training, test rows) pairs, split by the outer folds' rules before balancing."""
        seed = seed_for(self.source.seed, *self.key, "inner")
        splits = _cached(
            self.source.recipes,
            (self.key, "inner", k),
            lambda: k_fold(self.data, self.rows, k, seed),
        )
        return [
            self._part(split, "inner", k, i) for i, split in enumerate(splits) if _usable(split)
        ]

    def validation(self, share: float) -> tuple[Training, Ints] | None:
        """The training that is left, and the rows held out; None if there is nothing to hold."""
        seed = seed_for(self.source.seed, *self.key, "validation")
        split = _cached(
            self.source.recipes,
            (self.key, "validation", share),
            lambda: hold_out(self.data, self.rows, share, seed),
        )
        return self._part(split, "validation", share) if _usable(split) else None

    def _part(self, split: Split, *name: Hashable) -> tuple[Training, Ints]:
        return replace(self, key=(*self.key, *name), rows=split[0]), split[1]

    def _learn(self, scaled: bool) -> tuple[Preparer, Floats]:
        if _matrix_bytes(self.data, self.rows) > MATRIX_BYTES / 2:
            self.source.matrices.clear()  # it would evict them anyway, but only once it is made
        preparer, x = Preparer.learn(self.data, self.kept_rows(), Steps.parse(self.prepare), scaled)
        key = self.key, self.prepare, scaled
        _cached(self.source.recipes, key, lambda: preparer)
        return preparer, _cached(self.source.matrices, key, lambda: x)

    def _prepared(self, scaled: bool = True) -> Floats:
        key = self.key, self.prepare, scaled
        return _cached(self.source.matrices, key, lambda: self._learn(scaled)[1])

    def _recipe(self) -> Recipe:
        def make() -> Recipe:
            levels = self.data.target.levels(self.data.y[self.kept_rows()])
            recipe = BALANCINGS[self.balance].recipe
            if recipe is None or self.balance == "none" or levels.min() == levels.max():
                return Recipe(np.arange(len(levels)))
            return recipe(self._prepared(), levels, self.seed(*self.key, self.balance))

        return _cached(self.source.recipes, self._balanced_key(), make)

    def _balanced_key(self) -> Hashable:
        return self.key, self.prepare, self.balance, self.reseed

    def _cooked(self, recipe: Recipe) -> Floats:
        measured = self.data.schema.indices("number", "date")
        return recipe.cook(self.data.x[self.kept_rows()], measured)

    def _table(self, recipe: Recipe, source: Ints, cooked: Floats) -> pd.DataFrame | None:
        """A synthetic row is its source's, but for the numbers."""
        if self.data.own is None:
            return None
        table, schema = self.data.own.frame.take(source), self.data.schema
        if len(np.unique(source)) < len(source):  # pandas cannot align on a repeated index
            table = table.reset_index(drop=True)
        for index in schema.indices("number") if recipe.partner is not None else ():
            if (name := schema.names[index]) in table and table[name].dtype.kind in "iuf":
                moved = ~np.isclose(cooked[:, index], self.data.x[source, index], 0, 0, True)
                made = pd.Series(cooked[:, index]).astype(table[name].dtype)
                table[name] = table[name].mask(moved, made)
        return table

    def _balanced(self, recipe: Recipe, scaled: bool) -> Floats:
        def with_new_rows() -> Floats:
            preparer = self.preparer(scaled)
            x = preparer.transform(self._cooked(recipe))
            if (encoded := preparer.encoded).any():  # as for new rows, it would hold their targets
                x[:, encoded] = self._prepared(scaled)[:, encoded][recipe.source]
            return x

        if recipe.partner is not None:
            return _cached(self.source.matrices, (self._balanced_key(), scaled), with_new_rows)
        x = self._prepared(scaled)
        return x if np.array_equal(recipe.source, np.arange(len(x))) else x[recipe.source]


def _matrix_bytes(data: Dataset, rows: Ints) -> int:
    return 8 * len(rows) * prepared_width(data.schema, data.target)


def _usable(split: Split) -> bool:
    return len(split[0]) > 1 and len(split[1]) > 0


def _cache(size: int) -> LRUCache[Hashable, Any]:
    """The latest value stays however large it is, since it is in use anyway."""
    return LRUCache(size, lambda value: min(size, _bytes(value)))


def _cached[T](cache: LRUCache[Hashable, Any], key: Hashable, make: Callable[[], T]) -> T:
    if key in cache:
        return cache[key]
    cache[key] = value = make()
    return value


def _bytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes + 100
    if is_dataclass(value):
        value = list(vars(value).values())
    return sum(map(_bytes, value)) if isinstance(value, list | tuple) else 32
