"""Features that hold the answer: alone, by when they are filled in, or by a formula."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wineeval.data.dataset import Dataset
from wineeval.data.likeness import Likeness, neighbours, sharing
from wineeval.data.schema import MISSING_LEVEL, Floats, Ints
from wineeval.protocol.leaks.arithmetic import Formula, find_formula
from wineeval.protocol.probe import (
    FEWEST_ROWS,
    SCREEN_ROWS,
    Scores,
    probe,
    sample,
    with_column,
    without,
)
from wineeval.wording import listed

SORTS, RESTATES, RELABELS = 0.99, 0.999, 0.95
# Where a column marks this share of one class, the rows of other classes that it may mark too,
# as a share of those that chance would bring.
MOST_STRAYS = ((0.5, 0.05), (0.85, 0.2))
# In fewer rows, a good measurement can sort the classes by luck.
ROWS_FOR_A_CUT = 100
FEWEST_FILLED, MANY_VALUES, USUAL_SHARE = 10, 4, 0.1


@dataclass(frozen=True)
class Giveaway:
    """It is not `is_damning` where an honest table could look the same. It `is_exact` if it
    gives a numeric target's very value."""

    names: list[str]
    finding: str
    is_damning: bool
    formula: Formula | None = None
    is_exact: bool = False


def find_giveaways(data: Dataset) -> list[Giveaway]:
    data = data.only(sample(np.arange(len(data.y)), SCREEN_ROWS))
    target = Likeness.of(data.y, data.target.kind == "classify")
    outcomes = _outcomes(data)
    found = []
    for index, column in enumerate(data.schema.columns):
        values, is_text = data.x[:, index], column.kind == "text"
        is_damning = _gives_away(values, is_text, target, data.groups)
        # A number that restates the target has its commonest value where the target has.
        restates = is_damning and not target.is_labels
        if not restates and (how := _filled_after(values, is_text, outcomes)):
            found.append(Giveaway([column.name], f"{column.name!r} {how}", is_damning=True))
        elif is_damning is not None:
            finding = f"{column.name!r} alone gives the target away"
            found.append(Giveaway([column.name], finding, is_damning, is_exact=bool(restates)))
    rest = without(data, [each.names[0] for each in found if each.is_damning])
    # One formula can hide another: a total is also the sum of its subtotals.
    while len(found) < len(data.schema.names) and (formula := find_formula(rest)):
        finding = f"the target is {formula.kind} of {listed(map(repr, formula.names))}"
        found.append(Giveaway(formula.names, finding, formula.is_bookkeeping, formula, True))
        rest = without(rest, formula.names)
    return found


def probe_giveaways(data: Dataset, found: list[Giveaway]) -> Scores:
    data = data.only(sample(data.groups))
    rest = without(data, [name for each in found for name in each.names])
    exact = next((each for each in found if each.is_exact), None)
    if exact is None:
        return probe(data, rest)
    # Trees cannot add, and other columns would only blur what a line fits exactly.
    alone = without(data, data.schema.names)
    column = data.x[:, data.schema.names.index(exact.names[0])]
    return probe(with_column(alone, exact.formula.result(data) if exact.formula else column), rest)


def damning(data: Dataset, found: list[Giveaway], scores: Scores) -> list[Giveaway]:
    """A made-up table may take its classes from one column, and then the rest is noise. Where
    the rest predicts them too, only less well, that column is the outcome itself."""
    chance = 1 / max(data.target.n_classes, 1) + 0.05 + 1 / np.sqrt(len(data.y))
    is_outcome = data.target.kind == "classify" and len(data.y) >= ROWS_FOR_A_CUT
    return [each for each in found if each.is_damning or (is_outcome and scores.honoured > chance)]


def _outcomes(data: Dataset) -> tuple[Ints, list[str]]:
    """Each row's class, and the classes in words. A number may have a usual value, or another."""
    name = repr(data.target.name)
    if data.target.kind == "classify":
        return data.y, [f"{name} is {label}" for label in data.target.classes]
    usual = _commonest(data.y)
    if (data.y == usual).mean() < USUAL_SHARE:
        return np.zeros(len(data.y), np.int64), []
    return (data.y != usual).astype(np.int64), [f"{name} is {usual:g}", f"{name} is not {usual:g}"]


def _commonest(values: Floats) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def _filled_after(values: Floats, is_text: bool, outcomes: tuple[Ints, list[str]]) -> str | None:
    """In words, how gaps or a placeholder such as 0 or `none` mark one outcome, if they do."""
    gaps = values == MISSING_LEVEL if is_text else np.isnan(values)
    blanks = [(gaps, "filled in", "empty")]
    if len(pd.unique(values)) > MANY_VALUES and not gaps.all():
        usual = _commonest(values[~gaps])
        shown = "its usual value" if is_text or abs(usual) > 1e9 else f"{usual:g}"
        # Among values that are about equally common, none is a placeholder.
        if (values == usual).sum() >= 1.5 * (~gaps).sum() / len(pd.unique(values)):
            blanks.append((gaps | (values == usual), f"other than {shown}", shown))
    classes, labels = outcomes
    sizes = np.bincount(classes)
    for blank, filled_words, blank_words in blanks:
        for rows, state in ((~blank, filled_words), (blank, blank_words)):
            counts = np.bincount(classes[rows], minlength=len(sizes))
            marked, total = counts.argmax(), counts.sum()
            share, covered = sizes[marked] / len(classes), counts[marked] / (sizes[marked] or 1)
            by_chance = total * (1 - share)
            allowed = max((most for least, most in MOST_STRAYS if covered >= least), default=-1)
            if by_chance >= FEWEST_FILLED and total - counts[marked] <= allowed * by_chance:
                return f"is {state} almost only where {labels[marked]}"
    return None


def _gives_away(values: Floats, is_text: bool, target: Likeness, groups: Ints) -> bool | None:
    """None if it does not; False if it sorts the rows only as a good feature might."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) < max(FEWEST_ROWS, len(values) / 2):
        return None
    first, second = neighbours(values[known])
    # Within a group, whatever is constant would seem to tell a constant target.
    pairs = sharing((known[first], known[second]), groups, shared=False)
    tied = sharing(pairs, values)
    is_coarse = len(tied[0]) >= 0.8 * len(pairs[0])
    if len(pairs[0]) < FEWEST_ROWS - 1:
        return None
    if target.is_labels and target.usual * len(pairs[0]) < 2 * target.values.max() + 6:
        return None  # so few rows of other classes fall in line by chance
    # Even a perfect order has some changes.
    perfect = target.among(neighbours(target.values))
    sorts = 0.0 if is_text else target.among(pairs) / perfect
    if not target.is_labels:
        likeness = max(sorts, target.among(tied) if is_coarse else 0)
        return likeness >= RESTATES if likeness >= SORTS else None
    is_code = is_coarse and target.among(tied) >= RELABELS
    if not is_code and sorts < SORTS:
        return None
    if is_text:
        return len(pd.unique(values[known])) <= target.values.max() + 2
    return _is_one_value_a_class(values[known], target.values[known])


def _is_one_value_a_class(values: Floats, classes: Ints) -> bool:
    middles = pd.Series(values).groupby(classes).median()
    step = np.diff(np.unique(middles)).min(initial=np.inf)
    is_near = abs(values - middles[classes].to_numpy()) <= step / 4
    return bool(np.isfinite(step) and is_near.mean() >= RELABELS)
