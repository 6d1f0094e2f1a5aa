"""Deciding whether identical rows are copies of one observation, and keeping copies together."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wineeval.data.copies import (
    Repeats,
    count_repeats,
    first_of_each,
    identical_rows,
    same_in_both,
    same_in_either,
    telling_apart,
)
from wineeval.data.dataset import Dataset
from wineeval.data.likeness import Likeness, neighbours, sharing
from wineeval.data.schema import Floats, Ints
from wineeval.errors import InputError
from wineeval.protocol.probe import SAME_SCORE, SCREEN_ROWS, Scores, probe, sample, without
from wineeval.wording import counted, listed, repeated_rows

FEWEST_DISTINCT, FEW_REPEATS = 5, 10
SOME_VALUES, FINE_VALUES = 10, 100
SAME_TARGET = 0.9


@dataclass(frozen=True)
class Copies:
    """`sets` numbers each row's set of copies. `repeats` may also count rows that are no copies.
    `hidden` tells of copies that only bookkeeping columns set apart. `doubt` is the question to ask
    about repeats that matter, and may or may not be copies."""

    sets: Ints
    repeats: int
    hidden: str | None = None
    doubt: str | None = None


def settle_copies(data: Dataset, policy: str) -> Dataset:
    return keep_copies(data, find_copies(data, policy), policy)


def find_copies(data: Dataset, policy: str) -> Copies:
    """What the table shows to be copies; under `group` and `drop`, all identical rows."""
    if policy == "auto":
        copies = _by_rule(data)
    else:
        sets = identical_rows(_compared(data))
        copies = Copies(sets, _count(sets))
    return copies if copies.doubt else _behind_bookkeeping(data, copies) or copies


def keep_copies(data: Dataset, copies: Copies, policy: str) -> Dataset:
    """The data with its copies grouped, dropped or left apart, and a sentence that says which."""
    if copies.doubt:
        raise InputError(copies.doubt)
    size, sets = len(data.y), copies.sets
    data = replace(data, unchosen=data.unchosen[:, :0])
    found = copies.hidden or repeated_rows(copies.repeats, size)

    def said(data: Dataset, done: str, sentence: str) -> Dataset:
        if copies.hidden and policy == "auto":
            sentence += " (--copies split treats them as any other rows)"
        # Every report says what became of plain copies; these need more words.
        if copies.hidden or (policy == "split" and copies.repeats):
            return replace(data, copies=done, decisions=(*data.decisions, sentence))
        return replace(data, copies=done, notes=(*data.notes, sentence))

    if not copies.repeats:
        return said(data, "none", "no row repeats another")
    if policy == "split":
        return said(data, "split", f"{found}; they may cross folds, which can flatter models")
    if not _count(sets):
        why = "as so few distinct values repeat anyway, they count as separate observations"
        return said(data, "split", f"{found}; {why}")
    data = replace(data, groups=same_in_either(data.groups, sets) if _count(data.groups) else sets)
    if policy != "drop":
        if data.in_test_table.any() or data.time is not None:
            return said(data, "group", f"{found}; no row trains when its copy is tested")
        return said(data, "group", f"{found}; each set of copies stays in one fold")
    same = same_in_both(sets, 2 * pd.factorize(data.y)[0] + data.in_test_table)
    kept = np.union1d(first_of_each(same), np.flatnonzero(data.in_test_table))
    dropped = f"the {size - len(kept):,} that also repeat its target are dropped"
    return said(data.only(kept), "drop", f"{found}; {dropped}")


def _compared(data: Dataset) -> Floats:
    """The features but ids, which would hide every copy."""
    return np.delete(data.x, data.ids, axis=1) if 0 < len(data.ids) < data.x.shape[1] else data.x


def _count(sets: Ints) -> int:
    return len(sets) - 1 - int(sets.max())


def _most_values(coded: Floats) -> int:
    return max(len(pd.unique(column)) for column in coded.T)


def _by_rule(data: Dataset) -> Copies:
    """All usable columns are judged first, so that a choice of features cannot hide copies; then
    the features alone, on one row of each set found so far."""
    sets, apart = np.arange(len(data.y)), 0
    x = _compared(data)
    for view in [np.hstack([x, data.unchosen]), x] if data.unchosen.size else [x]:
        rows = first_of_each(sets)
        coded = view if len(rows) == len(view) else view[rows]
        repeats = count_repeats(coded, data.y[rows])
        verdict = repeats.count > 0 and _are_copies(repeats, coded, data, rows)
        if isinstance(verdict, Scores):
            doubt = (
                f"{repeats.count:,} rows repeat another row's features, and the table cannot tell "
                f"why: {verdict.told('with them split', 'grouped')}. Give --copies group if they "
                "are copies of one observation, or --copies split if they are separate ones"
            )
            return Copies(sets, repeats.count, doubt=doubt)
        if verdict:
            sets = repeats.groups[sets]
        apart = repeats.count
    return Copies(sets, _count(sets) or apart)


def _are_copies(repeats: Repeats, coded: Floats, data: Dataset, rows: Ints) -> bool | Scores:
    """Where the table cannot tell, the scores that show it to matter."""
    size = len(rows)
    if repeats.count > 4 * repeats.chance and repeats.agreeing >= 0.7:
        return True
    if size >= 10 * (size - repeats.count) or size - repeats.count < FEWEST_DISTINCT:
        return False
    if repeats.count <= 1.15 * repeats.chance and repeats.agreeing < 0.97:
        return False
    if repeats.count <= max(FEW_REPEATS, SAME_SCORE / 3 * size):
        return True  # so few rows cannot move a score
    scores = _probed(data, rows, repeats.groups)
    if not scores.differ:
        return True
    # Grouping is wrong where a few values make up the whole table, not among fine measurements.
    is_fine = _most_values(coded) >= FINE_VALUES
    if is_fine and repeats.count > 2 * repeats.chance and repeats.agreeing >= 0.7:
        return True
    return scores


def _behind_bookkeeping(data: Dataset, copies: Copies) -> Copies | None:
    """Rows that agree in the target and in all but a few columns, such as a batch or a time of
    export, far more often than by chance."""
    rows = first_of_each(copies.sets)
    x, y = (data.x, data.y) if len(rows) == len(data.y) else (data.x[rows], data.y[rows])
    for columns in telling_apart(x, y, fewest=max(FEW_REPEATS, SAME_SCORE * len(rows))):
        names = [data.schema.names[index] for index in columns]
        rest = np.delete(x, columns, axis=1)
        repeats = count_repeats(rest, y)
        # Among coarse columns that go together, some rows differ in one only, whichever it is.
        if repeats.count < len(rows) / 4 and _most_values(rest) < SOME_VALUES:
            continue
        pairs = sharing(neighbours(repeats.groups), repeats.groups)
        if (
            repeats.count > 4 * repeats.chance
            and len(rows) - repeats.count >= 2 * FEWEST_DISTINCT
            and Likeness.of(y, is_labels=True).among(pairs) >= SAME_TARGET
            and (scores := _probed(without(data, names), rows, repeats.groups)).differ
        ):
            sets = repeats.groups[copies.sets]
            hidden = (
                f"{counted(_count(sets), 'row')} repeat another row in all but "
                f"{listed(map(repr, names))}: "
                f"{scores.told('with them split', 'grouped')}"
            )
            return Copies(sets, _count(sets), hidden)
    return None


def _probed(data: Dataset, rows: Ints, sets: Ints) -> Scores:
    """`sets` numbers those rows. Repeats that are no copies grow scarce in a small sample."""
    chosen = sample(sets, SCREEN_ROWS)
    split = replace(data.only(rows[chosen]), time=None)
    return probe(split, replace(split, groups=same_in_either(split.groups, sets[chosen])))
