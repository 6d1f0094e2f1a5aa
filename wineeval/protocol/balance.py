"""Balancings. Each says how to build a training set from the training rows, and holds no rows."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
lazy from imblearn.over_sampling import SMOTE, RandomOverSampler
lazy from imblearn.under_sampling import RandomUnderSampler
lazy from scipy import sparse
lazy from sklearn.neighbors import NearestNeighbors

from wineeval.data.schema import Floats, Ints
from wineeval.data.shuffle import shuffled
from wineeval.experiment import Kind

NEIGHBOURS = 5
# The search for neighbours is quadratic, so a larger class is searched in random parts.
MOST_SEARCHED = 4_000
# In a part with more columns, trying all pairs is quicker than scikit-learn's tree.
_MOST_COLUMNS_FOR_A_TREE = 6


@dataclass(frozen=True)
class Recipe:
    """Row i is row `source[i]`. The last len(`partner`) rows move `step` of the way, at most
    half, towards their partner."""

    source: Ints
    weight: Floats | None = None
    partner: Ints | None = None
    step: Floats | None = None
    note: str = ""

    def cook(self, coded: Floats, measured: Ints) -> Floats:
        """Only the `measured` columns move: categories, flags and gaps stay the source's."""
        rows = coded[self.source]
        if self.partner is not None and self.step is not None:
            made = rows[len(rows) - len(self.partner) :]
            moves = coded[self.partner]
            moves -= made
            moves *= self.step[:, None]
            is_measured = np.isin(np.arange(coded.shape[1]), measured)
            np.add(made, moves, out=made, where=is_measured & ~np.isnan(moves))
            is_whole = ~(np.floor(coded) < coded).any(axis=0)
            np.rint(made, out=made, where=is_measured & is_whole)
        return rows


@dataclass(frozen=True)
class Balancing:
    """`recipe(x, levels, seed)`; None where the trial is derived from others and has no fit.
    `size(counts)` is how many rows it makes of levels with these counts."""

    summary: str
    recipe: Callable[[Floats, Ints, int], Recipe] | None
    size: Callable[[Ints], Any] = np.sum
    kinds: tuple[Kind, ...] = ("classify", "regress")
    imports: tuple[str, ...] = ()
    strength: float = 1.0  # it weighs a class by its count to the minus this


def inverse_frequency(levels: Ints) -> Floats:
    counts = np.bincount(levels)
    return len(levels) / ((counts > 0).sum() * counts[levels])


def _none(x: Floats, levels: Ints, seed: int) -> Recipe:
    return Recipe(np.arange(len(levels)))


def _weights(x: Floats, levels: Ints, seed: int) -> Recipe:
    return Recipe(np.arange(len(levels)), weight=inverse_frequency(levels))


def _under(x: Floats, levels: Ints, seed: int) -> Recipe:
    return Recipe(_resampled(RandomUnderSampler(random_state=seed), levels))


def _over(x: Floats, levels: Ints, seed: int) -> Recipe:
    return Recipe(_resampled(RandomOverSampler(random_state=seed), levels))


def _resampled(sampler: Any, levels: Ints) -> Ints:
    with _any_number_of_classes():
        return sampler.fit_resample(np.arange(len(levels))[:, None], levels)[0].ravel()


@contextmanager
def _any_number_of_classes() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def _smote(x: Floats, levels: Ints, seed: int) -> Recipe:
    """SMOTE runs on an identity matrix, so that each row it makes spells out its two parents."""

    class ByFeatures(NearestNeighbors):
        def fit(self, markers: Any, y: None = None) -> Any:
            return self

        def kneighbors(self, markers: Any, return_distance: bool = False) -> Any:
            return _neighbours(x[markers.indices], seed)

    smote = SMOTE(k_neighbors=ByFeatures(n_neighbors=NEIGHBOURS + 1), random_state=seed)
    # Which of two equally near rows wins would otherwise depend on the number of threads.
    with threadpool_limits(1), _any_number_of_classes():
        mixes = smote.fit_resample(sparse.identity(len(levels), format="csr"), levels)[0]
    made = sparse.csr_matrix(mixes)[len(levels) :]
    first, last = made.indptr[:-1], made.indptr[1:] - 1
    nearer = np.where(made.data[first] >= made.data[last], first, last)
    further = first + last - nearer
    source = np.concatenate([np.arange(len(levels)), made.indices[nearer]])
    note = _smote_note(np.bincount(levels))
    return Recipe(source, None, made.indices[further], made.data[further], note)


def _neighbours(x: Floats, seed: int) -> Ints:
    """For each row: itself, then its nearest others."""
    if len(x) == 1:  # a lone row is its own neighbour, so it is repeated
        return np.zeros((1, 2), np.int64)
    found = np.empty((len(x), min(NEIGHBOURS + 1, len(x))), np.int64)
    by_pairs = len(x) > MOST_SEARCHED and x.shape[1] > _MOST_COLUMNS_FOR_A_TREE
    search = NearestNeighbors(n_neighbors=found.shape[1], algorithm="brute" if by_pairs else "auto")
    for part in np.array_split(shuffled(len(x), seed), -(-len(x) // MOST_SEARCHED)):
        rows = np.sort(part)
        found[rows] = rows[search.fit(x[rows]).kneighbors(x[rows], return_distance=False)]
    return found


def _smote_note(counts: Ints) -> str:
    grown = counts[(counts > 0) & (counts < counts.max())]
    notes = {
        "SMOTE repeated a class's lone row": grown == 1,
        "SMOTE's neighbours capped": (grown > 1) & (grown <= NEIGHBOURS),
        f"SMOTE sought neighbours in parts of {MOST_SEARCHED:,} rows": grown > MOST_SEARCHED,
    }
    return "; ".join(note for note, classes in notes.items() if classes.any())


def _all_as_largest(counts: Ints) -> Any:
    return counts.max() * (counts > 0).sum()


def _all_as_smallest(counts: Ints) -> Any:
    return counts[counts > 0].min() * (counts > 0).sum()


_IMBLEARN = ("imblearn.over_sampling", "imblearn.under_sampling")
BALANCINGS = {
    "none": Balancing("the rows as they are", _none, strength=0),
    "weights": Balancing("weights each row by its class's inverse frequency", _weights),
    "under": Balancing(
        "cuts every class to the smallest", _under, _all_as_smallest, imports=_IMBLEARN
    ),
    "over": Balancing(
        "repeats rows up to the largest class", _over, _all_as_largest, imports=_IMBLEARN
    ),
    "smote": Balancing(
        "makes rows between neighbours, up to the largest class",
        _smote,
        _all_as_largest,
        ("classify",),
        _IMBLEARN,
    ),
    "prior": Balancing(
        "divides the `none` model's probabilities by the root of each class's share",
        None,
        kinds=("classify",),
        strength=0.5,
    ),
}
