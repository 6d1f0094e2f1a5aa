"""An order in time: shuffled folds let a model fill in between rows that it could not have seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, combinations, islice

import numpy as np
import pandas as pd

from wineeval.data.columns import kind_of
from wineeval.data.copies import same_in_both, same_in_either
from wineeval.data.dataset import Dataset, group_codes
from wineeval.data.likeness import Likeness, neighbours, sharing
from wineeval.data.moments import has_year, in_order, moments
from wineeval.data.schema import Floats, Ints
from wineeval.data.screen import is_named_as_id
from wineeval.data.target import Values
from wineeval.protocol.leaks.entities import Entity
from wineeval.protocol.leaks.names import (
    PARTS,
    YEARS,
    is_named_as_being,
    is_named_as_time,
    is_named_as_trait,
    mentions_time,
    unit_of,
)
from wineeval.protocol.probe import Scores, probe, sample, without

# The default five folds need six stretches of time.
FEWEST_TIMES = 6
# Rows with no time cannot go in forward folds; unasked, at most this share is given up.
MOST_UNDATED = 0.05
MOST_PROBED, MOST_SERIES_TRIED, ROWS_IN_A_STRETCH = 2, 30, 10


@dataclass(frozen=True)
class Timeline:
    """`is_clock`: the table shows that this is when each row was observed. `may_be_a_trait`: it
    looks more like a year of birth. With neither, the table cannot tell."""

    names: list[str]
    moments: Floats
    scores: Scores
    is_clock: bool
    may_be_a_trait: bool

    @property
    def name(self) -> str:
        """As --time takes it."""
        return ",".join(self.names)


@dataclass(frozen=True)
class _Suspect:
    """`series` tells a panel's shops apart: each has at most one row at a time."""

    names: list[str]
    moments: Floats
    series: Ints | None
    is_clock: bool
    may_be_a_trait: bool


def find_timeline(data: Dataset, frame: pd.DataFrame, entity: Entity | None) -> Timeline | None:
    """`frame` has every column of the rows: features drift whether or not the time is one."""
    entity = None if entity is None or entity.is_fair else entity
    grouped_by = {data.group_column, entity and entity.name}
    spellings = (names for names in _spellings(frame) if grouped_by.isdisjoint(names))
    suspects = [each for names in spellings if (each := _suspect(data, frame, names))]
    suspects.sort(key=lambda each: (not each.is_clock, each.may_be_a_trait))
    for each in suspects[:MOST_PROBED]:
        # What an entity explains is not the time's doing.
        is_grouped = entity and (
            entity.owns_target or not span_the_time(entity.codes, each.moments)
        )
        groups = same_in_either(data.groups, entity.codes) if entity and is_grouped else data.groups
        if (scores := _probed(replace(data, groups=groups), each)).differ:
            return Timeline(each.names, each.moments, scores, each.is_clock, each.may_be_a_trait)
    return None


def span_the_time(groups: Ints, time: Floats) -> bool:
    """Then few rows are both in the past and from another group."""
    by_group = pd.Series(time).rank(pct=True).groupby(groups)
    return bool((by_group.transform("max") - by_group.transform("min")).median() > 1 / 4)


def _probed(data: Dataset, suspect: _Suspect) -> Scores:
    dated = np.flatnonzero(~np.isnan(suspect.moments))
    stretches = np.argsort(np.argsort(suspect.moments[dated], kind="stable")) // ROWS_IN_A_STRETCH
    # Whole series or stretches, so that a sampled row keeps its neighbours.
    rows = dated[sample(stretches if suspect.series is None else suspect.series[dated])]
    shuffled = data.only(rows)
    time = suspect.moments[rows]
    forward = replace(shuffled, time=time)
    if span_the_time(shuffled.groups, time):
        forward = replace(forward, groups=np.arange(len(rows)))
    is_alone = set(suspect.names).issuperset(data.schema.names)
    return probe(shuffled, forward if is_alone else without(forward, suspect.names))


def _spellings(frame: pd.DataFrame) -> Iterator[list[str]]:
    """The columns, alone or together, that could be a time; the most telling first."""
    kinds = {name: kind_of(frame[name]) for name in frame}
    yield from ([name] for name, kind in kinds.items() if kind == "date")
    others = [name for name, kind in kinds.items() if kind in ("number", "text")]
    named = [name for name in others if unit_of(name) and in_order(frame[name]) is not None]
    years = [name for name in named if unit_of(name) in YEARS]
    years += [name for name in others if name not in years and _holds_years(frame[name])]
    of_rows = [name for name in named if not is_named_as_trait(name)]
    parts = [found for unit in PARTS for found in [n for n in of_rows if unit_of(n) in unit][:1]]
    if parts:
        yield from ([year, *parts] for year in years if not is_named_as_trait(year))
    if len(parts) > 1:
        yield parts
    counters = [name for name in others if _counts_up(frame[name]) and not is_named_as_id(name)]
    yield from ([name] for name in dict.fromkeys([*years, *named, *counters]))


def _counts_up(column: pd.Series) -> bool:
    """Whether it holds ten or more whole numbers in a row, about equally often."""
    if column.dtype.kind != "i" or not 10 <= int(column.max()) - int(column.min()) + 1 <= len(
        column
    ):
        return False
    counts = np.bincount(column - column.min())
    return bool(counts.min() >= 0.7 * counts.max())


def _holds_years(column: pd.Series) -> bool:
    """Such as 2021, 2021.25, 202103 or `2021Q1`."""
    if kind_of(column) == "text":
        return has_year(column) and in_order(column) is not None
    low, high = column.min(), column.max()
    if low >= 180_001 and high <= 210_053:
        return bool((column.dropna() % 100).isin(range(1, 54)).all())
    return bool(low >= 1800 and high <= 2100)


def _suspect(data: Dataset, frame: pd.DataFrame, names: list[str]) -> _Suspect | None:
    time = moments(frame, names)
    dated = ~np.isnan(time)
    times, ticks, counts = np.unique(time[dated], return_inverse=True, return_counts=True)
    if dated.mean() < 1 - MOST_UNDATED or len(times) < FEWEST_TIMES:
        return None
    first = frame[names[0]]
    has_years = kind_of(first) != "date" and _holds_years(first)
    is_date = kind_of(first) == "date" or (
        has_years and (len(names) > 1 or float(times[-1]) > 2100)
    )
    is_calendar = is_date or has_years or unit_of(names[0]) in YEARS
    is_named = is_calendar or is_named_as_time(names[0]) or mentions_time(names[0])
    is_even = _is_even(times)
    if not is_calendar and not is_even:
        return None
    others = frame[[n for n in frame if n not in names and (is_named or _labels_rows(frame[n]))]]
    followed, series = _series(others, ticks, dated) if counts.max() > 1 else ([], None)
    if (not is_named and series is None) or not _drifts(data, dated, ticks, series):
        return None

    is_trait = any(map(is_named_as_trait, names))
    # Months alone come round again, and then they are seasons.
    is_cycle = not is_calendar and float(times[-1]) <= (53 if len(names) == 1 else 366)
    is_cycle = is_cycle and any(unit_of(names[0]) in unit for unit in PARTS)
    is_balanced = counts.max() == np.median(counts) and (counts.max() == 1 or not is_cycle)
    is_grid = is_balanced and (is_even or (is_date and kind_of(first) != "date"))
    is_ordered = _orders_rows(ticks, 0.15 if is_calendar else 0) and (is_date or not is_trait)
    if series is not None or is_grid or (is_ordered and (is_calendar or _is_level(counts))):
        # A chick's weeks may be its age, which the next chick will go through as well.
        is_clock = is_calendar or (is_named and not any(map(is_named_as_being, followed)))
        return _Suspect(names, time, series, is_clock, may_be_a_trait=False)
    if is_trait or is_cycle or not (is_calendar or _is_level(counts)):
        return None
    # Each year brings about as many observations, but few of the cars on sale are very old.
    return _Suspect(names, time, None, False, may_be_a_trait=not is_date and not _is_level(counts))


def _labels_rows(column: pd.Series) -> bool:
    return kind_of(column) == "text" or is_named_as_id(str(column.name))


def _is_level(counts: Ints) -> bool:
    return bool(np.quantile(counts, 0.1) >= np.quantile(counts, 0.9) / 3)


def _is_even(times: Floats | Ints) -> bool:
    """Whether most steps are of one length, give or take the lengths of months."""
    steps = np.diff(np.unique(times))
    return bool((abs(steps / np.median(steps) - 1) <= 0.11).mean() >= 0.7)


def _orders_rows(ticks: Ints, exceptions: float) -> bool:
    """Whether the rows run forward or backward in time, but for a share of the steps."""
    steps = np.diff(ticks)
    forward, backward = (steps > 0).sum(), (steps < 0).sum()
    return bool(min(forward, backward) <= exceptions * (forward + backward))


def _series(others: pd.DataFrame, ticks: Ints, dated: Values) -> tuple[list[str], Ints | None]:
    """The column, or pair of columns, that makes the table a panel, at least half full."""
    most = 2 * len(ticks) / (ticks.max() + 1)
    few = (n for n in others if kind_of(others[n]) != "date" and 1 < others[n].nunique() <= most)
    labels = {name: group_codes(others[name]) for name in islice(few, MOST_SERIES_TRIED)}
    for names in chain(combinations(labels, 1), combinations(list(labels)[:6], 2)):
        codes = reduce(same_in_both, (labels[name] for name in names))
        if codes.max() < most and same_in_both(codes[dated], ticks).max() + 1 >= 0.98 * len(ticks):
            return list(names), codes
    return [], None


def _drifts(data: Dataset, dated: Values, ticks: Ints, series: Ints | None) -> bool:
    """Whether neighbours in time have clearly similar targets, in all or in their own series."""
    target = Likeness.of(data.y[dated], data.target.kind == "classify")
    pairs = neighbours(ticks)
    if target.among(pairs) > max(0.1, 3 * target.noise(pairs)):
        return True
    if series is None:
        return False
    own = series[dated]
    following = sharing(neighbours(own, ticks), own)
    at_any_time = target.among(sharing(neighbours(own), own))
    closer = target.among(following) - at_any_time
    return closer > (1 - at_any_time) * max(0.1, 3 * target.noise(following))
