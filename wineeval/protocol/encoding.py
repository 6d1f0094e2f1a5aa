"""Target encoding: each of many categories becomes the mean target of its training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wineeval.data.schema import MISSING_LEVEL, Floats, Ints
from wineeval.data.shuffle import shuffled
from wineeval.data.target import Target, Values
from wineeval.libraries import imported
from wineeval.protocol.steps import moments

CROSS_FITS = 10
MOST_OUTPUTS = 32
_ROWS_FOR_A_SLOPE = 20
_WORTH_REMOVING = 0.1


@dataclass(frozen=True)
class Encoding:
    """`table` [category, output] is standardised. It begins with the missing category, and ends
    with the row for unseen ones. `centre` and `scale` lead back to the means that `names` name."""

    column: int
    names: list[str]
    table: Floats
    centre: Floats
    scale: Floats

    @classmethod
    def learn(
        cls, column: int, codes: Ints, numbers: Floats, y: Values, groups: Ints, target: Target
    ) -> tuple[Encoding, Floats]:
        """The encoding for new rows, and these rows as encoded by the rows of other groups."""
        places = (codes - MISSING_LEVEL)[:, None]
        splits = _splits(groups)
        outputs = _outputs(y, target)
        if target.kind == "regress" and (net := _net_of_numbers(codes, numbers, y)) is not None:
            outputs[f"mean of {target.name}, net of the numbers"] = net
        table = np.zeros((places.max() + 2, len(outputs)))
        crossed = np.zeros((len(outputs), len(y)))
        means, units = np.zeros((2, len(outputs)))
        for index, given in enumerate(outputs.values()):
            [means[index]], [units[index]] = moments(1.0 * given[:, None])
            if not splits:
                continue
            values = (given - means[index]) / units[index]
            encoder = imported("sklearn.preprocessing:TargetEncoder")(
                target_type="continuous", cv=splits
            )
            crossed[index] = encoder.fit_transform(places, values)[:, 0]
            table[encoder.categories_[0], index] = encoder.encodings_[0] - encoder.target_mean_
            # The other parts' mean falls as a part's own targets rise, and a model would use that.
            for train, test in splits:
                crossed[index, test] -= values[train].mean()
        crossed[np.abs(crossed) < 1e-12] = 0
        centre, scale = moments(crossed.T)
        table = (table - centre) / scale
        encoding = cls(column, list(outputs), table, means + centre * units, scale * units)
        return encoding, (crossed.T - centre) / scale

    def transform(self, coded: Floats) -> Floats:
        places = coded[:, self.column].astype(np.int64) - MISSING_LEVEL
        return self.table.take(places, axis=0, mode="clip")


def encoded_width(target: Target) -> int:
    return 1 if target.n_classes <= 2 else min(target.n_classes, MOST_OUTPUTS)


def _outputs(y: Values, target: Target) -> dict[str, Values]:
    """What is averaged, by name. Many classes are told apart by random halves of them."""
    if target.kind == "regress":
        return {f"mean of {target.name}": y}
    if (k := target.n_classes) > MOST_OUTPUTS:
        halves = [shuffled(k, turn) < k // 2 for turn in range(MOST_OUTPUTS)]
        return {f"share of class set {turn + 1}": half[y] for turn, half in enumerate(halves)}
    named = list(enumerate(target.classes))[-encoded_width(target) :]
    return {f"share of {label}": y == code for code, label in named}


def _net_of_numbers(codes: Ints, numbers: Floats, y: Floats) -> Floats | None:
    """The target less what the numbers explain within categories, where they explain enough.
    A mean of few rows is otherwise blurred by the numbers that those rows happen to have."""
    if not 0 < numbers.shape[1] * _ROWS_FOR_A_SLOPE <= len(y) - len(np.unique(codes)):
        return None
    both = np.column_stack([numbers, y])
    centre, scale = moments(both)
    both = (both - centre) / scale
    within = both - pd.DataFrame(both).groupby(codes).transform("mean").to_numpy()
    gram = within.T @ within
    # Ridge, since a number that hardly varies within categories would get a wild slope.
    slopes = np.linalg.solve(gram[:-1, :-1] + np.eye(len(gram) - 1) * len(y) / 100, gram[:-1, -1])
    if slopes @ gram[:-1, -1] <= _WORTH_REMOVING * gram[-1, -1]:
        return None
    return y - both[:, :-1] @ slopes * scale[-1]


def _splits(groups: Ints) -> list[tuple[Ints, Ints]]:
    codes = pd.factorize(groups)[0]
    parts = shuffled(codes.max() + 1, 0)[codes] % CROSS_FITS
    tested = [parts == part for part in range(parts.max() + 1)] if parts.any() else []
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested]
