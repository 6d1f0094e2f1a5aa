"""How numbers and missing cells are written. Each function takes a column's strings."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SPACES = " \t\n\r\x0b\x0c\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
# Missing among numbers, dates and booleans, in any case. In a text column they are labels.
MISSING = (
    r"(?i)|\?+|-+|\.+|[\x{2013}\x{2014}]|n\.?a\.?|#?n/a|<na>|-?nan|nat|[(<]?null[)>]?|\\n|none|nil"
    r"|missing|#div/0!|#value!|#ref!|#num!|#name\?|#null!|#nv"
)
TRUE, FALSE = r"(?i)true|yes|t|y|1(?:\.0)?", r"(?i)false|no|f|n|0(?:\.0)?"
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹]|USD|EUR|GBP|CHF|JPY|INR|CNY|CAD|AUD|SEK|PLN|Rs\.?)"
UNIT = (
    rf"(?i)%|{_CURRENCY}|[°º] ?[cf]?|(?:[kmcdnµμu]?(?:g|m|l|s|w|wh|v|pa|hz|cal)|[kmgt]i?b|k|lb|oz"
    r"|ft|in|inch|inche|mi|mile|gal|sq\.? ?ft|sqm|h|hr|hour|min|minute|sec|second|day|week|month|yr"
    r"|year|mph|kph|kmh|kmpl|mpg|b?hp|cc|rpm|bpm|psi|bar|mmhg|mah|ppm|mmol)s?\.?[²³]?(?:/\pL+)?"
)
_GROUP_MARK = r"[ '\x{2019}]"
_QUANTITY = (
    rf"^(?P<sign>[-+(]?)(?P<before>{_CURRENCY}|) ?(?P<digits>[-+(]?[.,]?\d(?:[\d.,' \x{{2019}}]*\d)"
    rf"?(?:[eE][-+]?\d+)?[.,]?)(?P<after> ?(?:{UNIT})| \pL[\pL/]+\.?|)(?P<end>[-)]?)$"
)


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Which cells the pattern matches from end to end."""
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$").fill_null(False))


def rewritten(cells: pa.Array, rewrites: Iterable[tuple[str, str]]) -> pa.Array:
    for pattern, replacement in rewrites:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def tidy(cells: pa.Array) -> pa.Array:
    """Without differences that nobody can see: outer or non-breaking spaces, split accents."""
    trimmed = pc.utf8_trim(cells, SPACES)
    if not pc.any(pc.invert(pc.string_is_ascii(trimmed))).as_py():
        return trimmed
    return rewritten(pc.utf8_normalize(trimmed, "NFC"), [(r"[\x{a0}\x{2009}\x{202f}]", " ")])


def without_units(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Bare numbers, and the unit of each: 12% is 12e-2 in %, and ($5) and 5- $ are -5 in $."""
    cells = rewritten(cells, [(r"\x{2212}", "-"), (r"^(.*\d)- ?([^\d]+)$", r"-\1\2")])
    sign, before, digits, after, end = pc.extract_regex(cells, _QUANTITY).flatten()
    glue = pa.scalar("", cells.type)
    units = pc.utf8_lower(pc.binary_join_element_wise(before, after, glue)).fill_null("")
    scale = pc.if_else(matches(units, " ?%"), pa.scalar("e-2", cells.type), glue)
    bare = pc.coalesce(pc.binary_join_element_wise(sign, digits, scale, end, glue), cells)
    bare = rewritten(bare, [(r"^\((.*)\)$|^(.+)-$", r"-\1\2")])
    return bare, rewritten(units, [(r"[ .]", ""), (r"^(\pL{2,})s$", r"\1")])


def as_numbers(cells: pa.Array, decimal: str) -> np.ndarray:
    """The cells as float64 under this decimal mark, and NaN where one is not a number."""
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{group}|{_GROUP_MARK})\d{{3}})+"
    if decimal == ".":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # lakhs
    number = rf"(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?"
    valid = pc.if_else(matches(cells, rf"(?i)[+-]?(?:{number}|inf|infinity)"), cells, None)
    return np.asarray(rewritten(valid, [(f"{group}|{_GROUP_MARK}", ""), (",", ".")]).cast("f8"))
