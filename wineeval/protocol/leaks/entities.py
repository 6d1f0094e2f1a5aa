"""An entity that repeats, such as a patient: a model can know it again, and recall its target."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wineeval.data.columns import kind_of
from wineeval.data.copies import same_in_either
from wineeval.data.dataset import Dataset, group_codes
from wineeval.data.likeness import Likeness, Pairs, neighbours, sharing
from wineeval.data.schema import Ints, code_column
from wineeval.data.screen import is_named_as_id, words
from wineeval.protocol.leaks.names import CATALOGUED, is_named_as_being, is_named_as_time
from wineeval.protocol.probe import SCREEN_ROWS, Scores, probe, sample, with_column, without

FEWEST_ENTITIES, FEWEST_BEINGS, FEWEST_PAIRS = 10, 6, 15
# With more rows for each value, a column is taken for a category unless more speaks against it.
FEW_ROWS_EACH, VERY_FEW_ROWS_EACH = 25, 10
MANY_VALUES = 25
OWNS_TARGET, IS_A_TRAIT = 0.95, 0.65
MOST_COMPARED, MOST_PROBED = 40, 2


@dataclass(frozen=True)
class Entity:
    """`owns_target`: all its rows have one target. `is_fair`: it is an ordinary category, such as
    a shop, whose values new rows will have too. If not `is_id`, it may be a measurement that
    happens to tell the entities apart."""

    name: str
    codes: Ints
    scores: Scores
    is_id: bool
    owns_target: bool
    is_fair: bool

    @property
    def is_being(self) -> bool:
        return is_named_as_being(self.name)


@dataclass(frozen=True)
class _Suspect:
    """`is_label` if it is text or named as an id. It `is_certain` to be an entity if it matters at
    all, and `has_traits` if other features may tell its values apart."""

    name: str
    codes: Ints
    likeness: float
    is_label: bool
    is_id: bool
    is_certain: bool
    has_traits: bool


def find_entity(data: Dataset, frame: pd.DataFrame) -> Entity | None:
    """`frame` has every column of the rows: an entity leaks whether or not it is a feature."""
    if data.group_column:
        return None
    names = [name for name in frame if name != data.time_column]
    suspects = [suspect for name in names if (suspect := _suspect(data, frame[name]))]
    suspects.sort(
        key=lambda s: (not s.is_certain, not s.has_traits, not s.is_label, not s.is_id, -s.likeness)
    )
    fair = None
    for suspect in suspects[:MOST_PROBED]:
        if fair and not suspect.has_traits and not suspect.is_certain:
            break
        entity = _probed(data, suspect)
        if entity and not entity.is_fair:
            return entity
        fair = fair or entity
    return fair


def _probed(data: Dataset, suspect: _Suspect) -> Entity | None:
    rows = sample(suspect.codes)
    codes, is_feature = suspect.codes[rows], suspect.name in data.schema.names
    blind = without(replace(data.only(rows), time=None), [suspect.name])
    grouped = replace(blind, groups=same_in_either(blind.groups, codes))
    owns_target = suspect.likeness >= OWNS_TARGET and suspect.is_certain
    # Known again by its other features, it would leak even if it were dropped.
    if suspect.has_traits and (scores := probe(blind, grouped)).differ:
        return Entity(
            suspect.name, suspect.codes, scores, suspect.is_id, owns_target, is_fair=False
        )
    if suspect.is_certain or (is_feature and suspect.is_label):
        shown = with_column(blind, codes, is_labels=True) if is_feature else blind
        scores = probe(shown, grouped, is_proven=owns_target or is_named_as_being(suspect.name))
        if scores.differ:
            return Entity(
                suspect.name,
                suspect.codes,
                scores,
                suspect.is_id,
                owns_target,
                not suspect.is_certain,
            )
    return None


def _suspect(data: Dataset, column: pd.Series) -> _Suspect | None:
    name, kind = str(column.name), kind_of(column)
    if kind not in ("text", "number") or is_named_as_time(name):
        return None
    values, count, is_being = code_column(column), column.nunique(), is_named_as_being(name)
    is_whole = not (values % 1 > 0).any()
    fewest = FEWEST_BEINGS if is_being else FEWEST_ENTITIES
    if not is_whole or count < fewest or column.isna().mean() > 0.5:
        return None
    codes = group_codes(column)
    sizes = np.bincount(codes)
    if sizes.max() == 1 or sizes.max() > len(codes) / 4:
        return None
    rows = sample(codes, SCREEN_ROWS)
    pairs = neighbours(values[rows])
    within, across = sharing(pairs, codes[rows]), sharing(pairs, codes[rows], shared=False)
    target = Likeness.of(data.y[rows], data.target.kind == "classify")
    likeness = target.among(within)
    least = max(0.1, (2 if is_being else 3) * target.noise(within))
    if len(within[0]) < FEWEST_PAIRS or likeness < least:
        return None

    features = _features(data, rows, name)
    is_label = kind == "text" or is_being or is_named_as_id(name)
    if not is_label and not any(_jumps(each, within, across) for each in (target, *features)):
        return None
    traits = [alike for each in features if (alike := each.among(within)) >= IS_A_TRAIT]
    rows_each = column.count() / count
    has_few_rows = rows_each <= FEW_ROWS_EACH
    is_catalogued = not CATALOGUED.isdisjoint(words(name))
    may_be_new = has_few_rows and not is_catalogued
    # A shop's floor area never changes; measurements of a patient do, a little.
    measured = sum(alike < 1 for alike in traits)
    has_traits = bool(traits) and (
        measured >= len(features) * (2 / 3 if is_catalogued else 1 / 3)
        or (may_be_new and len(traits) >= min(2, len(features) / 3))
    )
    stands_out = is_label or _jumps(target, within, across)
    is_named = is_named_as_id(name)
    is_certain = is_being or (
        stands_out
        and column.isna().mean() < 0.1
        and (
            (
                likeness >= OWNS_TARGET
                and ((has_few_rows and count >= MANY_VALUES) or has_traits or is_named)
            )
            or (
                may_be_new
                and (is_named or (rows_each <= VERY_FEW_ROWS_EACH and count >= 2 * MANY_VALUES))
            )
        )
    )
    is_id = is_label or _looks_like_codes(column.dropna(), count)
    return _Suspect(name, codes, likeness, is_label, is_id, is_certain, has_traits)


def _looks_like_codes(numbers: pd.Series, count: int) -> bool:
    low, high = int(numbers.min()), int(numbers.max())
    return high - low < 2 * count or (low >= 1000 and len(str(low)) == len(str(high)))


def _features(data: Dataset, rows: Ints, but: str) -> list[Likeness]:
    columns = list(enumerate(data.schema.columns))[:MOST_COMPARED]
    return [Likeness.of(data.x[rows, i], c.kind == "text") for i, c in columns if c.name != but]


def _jumps(column: Likeness, within: Pairs, across: Pairs) -> bool:
    """Patients 7 and 8 are strangers, but people aged 7 and 8 are nearly as alike as two of 7."""
    jump = column.among(within) - column.among(across)
    return jump >= max(0.5, 2.5 * column.noise(across))
