"""Which labels are one label spelt in two ways, and which mean that there is no label."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from wineeval.data.spellings import FALSE, MISSING, TRUE, matches
from wineeval.errors import InputError
from wineeval.wording import counted, listed

# Words for a missing cell that are also real answers. The others, such as NaN or ?, never are.
_ALSO_ANSWERS = r"(?i)n[./]?a\.?|none|nil|nat|missing|-+"
_REGIONS = r"(?i)eu[nw]?|emea|apac|latam|as|sa|af|oce?|europe|asia|africa|oceania"
_ELEMENTS = r"Ca|Mg|Cl|Fe|Li|Zn"
_GRADES = (
    r"(?i).*\b(mild|moderate|severe|slight|some|marked|low|medium|high|minor|major|light|heavy"
    r"|partial|full|few|many|all|weak|strong|small|large|one|both)\b.*"
)
_RARE = 0.1


def meaning(label: str) -> str:
    """The same for labels that differ in case, width, spaces, a final full stop or zero padding."""
    plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    if number := re.fullmatch(r"(?:\+|(-))?0*(\d+?)(?:(\.\d*[1-9])0*|\.0*)?", plain):
        return "".join(number.groups(""))
    return plain.rstrip(".") or plain


def truth(label: str) -> bool | None:
    plain = meaning(label)
    return True if re.fullmatch(TRUE, plain) else False if re.fullmatch(FALSE, plain) else None


def missing_words(labels: Collection[str]) -> list[str]:
    found = matches(pa.array(labels, pa.string()), MISSING)
    return [label for label, is_missing in zip(labels, found, strict=True) if is_missing]


def respelt(column: pd.Series, spellings: Mapping[str, str | None]) -> pd.Series:
    """The text column with these labels replaced; None empties a cell."""
    labels = pd.Series([spellings.get(old, old) for old in column.cat.categories], dtype="str")
    codes, levels = pd.factorize(labels, sort=True)
    recoded = pd.Categorical.from_codes(np.append(codes, -1)[column.cat.codes], levels)
    return pd.Series(recoded, column.index, name=column.name)


def known_spellings(labels: Collection[str], known: Collection[str]) -> dict[str, str | None]:
    """For each label that is not known, the one known label that it can only mean."""
    same: defaultdict[str | bool | None, list[str]] = defaultdict(list)
    new = set(labels).difference(known)
    for label in known if new else ():
        same[meaning(label)].append(label)
        same[truth(label)].append(label)
    is_yes_or_no = bool(same[True] and same[False]) and len(same.pop(None, ())) <= 2
    spellings: dict[str, str | None] = dict.fromkeys(missing_words(new))
    for label in sorted(new):
        found = same[meaning(label)]
        if not found and is_yes_or_no:
            found = same[truth(label)]
        if len(found) == 1:
            spellings[label] = found[0]
    return spellings


def tidy_target(column: pd.Series, na_label: str | None, notes: list[str]) -> pd.Series:
    """A text target with one spelling for each class, and empty where a word means missing."""
    counts = column.value_counts()
    words = missing_words(counts.index.tolist())
    spellings = _rarer_spellings(counts.drop(words))
    if spellings:
        shown = listed((f"{old!r} as {new!r}" for old, new in spellings.items()), 3)
        rows = counted(int(counts[list(spellings)].sum()), "row")
        notes.append(f"in {rows} of {column.name!r}, a class is spelt differently: read {shown}")
    others = [label for label in counts.index if label not in spellings and label not in words]
    for word in words:
        answer = na_label or _what_it_is(word, others, counts[word] / counts.sum())
        if answer is None:
            raise InputError(
                f"the target {column.name!r} is {word!r} in {counted(counts[word], 'row')}: give "
                "--na-label missing to leave them out, or --na-label class if that is a real label"
            )
        if answer == "missing":
            spellings[word] = None
            notes.append(f"{word!r} in {column.name!r} is no label (--na-label class keeps it)")
    return respelt(column, spellings) if spellings else column


def _rarer_spellings(counts: pd.Series) -> dict[str, str | None]:
    """Each label that is another spelling of a commoner one. `counts` has the commonest first."""
    labels = counts.index.tolist()
    is_yes_or_no = all(truth(label) is not None for label in labels) and (
        any(len(label) > 1 for label in labels) or len(set(map(meaning, labels))) == 2
    )
    usual: dict[str | bool | None, str] = {}
    spellings: dict[str, str | None] = {}
    for label in labels:
        first = usual.setdefault(truth(label) if is_yes_or_no else meaning(label), label)
        # Case is all that sets the genotypes AA and Aa, or the letters a and A, apart.
        is_code = len(label) <= 2 and counts[label] > _RARE * counts[first] and not is_yes_or_no
        if first != label and not is_code:
            spellings[label] = first
    return spellings if len(labels) - len(spellings) > 1 else {}


def _what_it_is(word: str, others: list[str], share: float) -> str | None:
    """The value of --na-label that the other labels point to, if they do."""

    def any_is(pattern: str) -> bool:
        return any(re.fullmatch(pattern, label) for label in others)

    if {True, False} == set(map(truth, others)):
        return "missing"
    if word.startswith("-") and any_is(r"\++"):
        return "class"
    if not re.fullmatch(_ALSO_ANSWERS, word):
        return "missing" if len(others) > 1 else None
    if word.casefold() in ("none", "nil", "missing", "nat"):
        return "class" if share >= _RARE or len(others) < 2 or any_is(_GRADES) else None
    are_codes = all(re.fullmatch(r"[A-Z]{2,5}|[A-Z][a-z]", label) for label in others)
    if word.casefold() == "na" and any_is(f"{_REGIONS}|{_ELEMENTS}"):
        return "class"
    return "missing" if share < 2 * _RARE and len(others) > 1 and not are_codes else None
