"""How numbers, dates and missing cells are written. Each function takes a column's strings."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

SPACES = " \t\n\r\x0b\x0c\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
# Missing among numbers, dates and booleans, in any case. In a text column they are labels.
MISSING = (
    r"(?i)|\?+|-+|\.+|[\x{2013}\x{2014}]|n\.?a\.?|#?n/a|<na>|-?nan|nat|\(?null\)?|\\n|none|nil"
    r"|missing|#div/0!|#value!|#ref!|#num!|#name\?|#null!|#nv"
)
_CURRENCY = "[$€£¥₹]"
_GROUP_MARK = r"[ '\x{2019}]"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[+-]\d\d(?::?\d\d)?))?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    r"|\d\d?[-/. ]+[a-z]{3,9}[-/., ]+\d\d(?:\d\d)?|[a-z]{3,9}[-. ]+\d\d?[-, ]+\d{4}"
)
DATE = rf"(?i)(?P<day>{_DAY})(?:(?:t|,? +)(?P<clock>{_CLOCK}))?"
# Anything that may be a number, boolean or date: enough to tell data from a name.
VALUE = rf"[-+$€£(]*[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)?[%€)]?|(?i:true|false)|(?:{DATE})"
_NAMED_MONTHS = ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%d %B %y"]
_DAY_FORMATS = {
    "dmy": ["%Y %m %d", "%d %m %Y", "%d %m %y", *_NAMED_MONTHS],
    "mdy": ["%Y %m %d", "%m %d %Y", "%m %d %y", *_NAMED_MONTHS],
}


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Which cells the pattern matches from end to end."""
    found = pc.match_substring_regex(cells, f"^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def tidy(cells: pa.Array) -> pa.Array:
    """Without differences that nobody can see: outer or non-breaking spaces, split accents."""
    trimmed = pc.utf8_trim(cells, SPACES)
    if not pc.any(pc.invert(pc.string_is_ascii(trimmed))).as_py():
        return trimmed
    trimmed = pc.utf8_normalize(trimmed, "NFC")
    return pc.replace_substring_regex(trimmed, r"[\x{a0}\x{2009}\x{202f}]", " ")


def without_signs(cells: pa.Array) -> pa.Array:
    """Bare numbers: 12% is 12e-2, and ($5) and 5- are -5. Mixed currencies are left alone."""
    if not matches(cells, rf".*(?:{_CURRENCY}|[%(\x{{2212}}]).*|.+-").any():
        return cells
    rewrites = [(r"\x{2212}", "-"), (r" ?%$", "e-2"), (r"^\((.*)\)$|^(.+)-$", r"-\1\2")]
    currencies = pc.extract_regex(cells, f"(?P<sign>{_CURRENCY})").drop_null().field("sign")
    if len(currencies.unique()) == 1:
        rewrites.append((f" ?{_CURRENCY} ?", ""))
    for pattern, replacement in rewrites:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def as_numbers(cells: pa.Array, decimal: str) -> np.ndarray:
    """The cells as float64 under this decimal mark, and NaN where one is not a number."""
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{group}|{_GROUP_MARK})\d{{3}})+"
    if decimal == ".":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # lakhs
    number = rf"(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?"
    valid = matches(cells, rf"(?i)[+-]?(?:{number}|inf|infinity)")
    bare = pc.replace_substring_regex(cells.filter(valid), f"{group}|{_GROUP_MARK}", "")
    numbers = np.full(len(cells), np.nan)
    numbers[valid] = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy()
    return numbers


def as_dates(cells: pa.Array, orders: list[str]) -> dict[str, np.ndarray]:
    """The cells as datetime64 under each order of day and month, and NaT where one is no date."""
    day, clock = pc.extract_regex(cells, f"^{DATE}$").flatten()
    day = pc.replace_substring_regex(day, "[-/., ]+", " ")
    clock = pc.replace_substring_regex(pc.utf8_upper(clock), " |UTC", "")
    clock = pc.replace_substring_regex(clock, "^$", "00:00")
    on_day_zero = pc.utf8_replace_slice(clock, 0, 0, "1970-01-01 ")
    clock_formats = ["ISO8601", "%Y-%m-%d %I:%M%p", "%Y-%m-%d %I:%M:%S%p"]
    since_midnight = _parse_times(on_day_zero, clock_formats) - np.datetime64("1970-01-01")
    return {order: _parse_times(day, _DAY_FORMATS[order]) + since_midnight for order in orders}


def _parse_times(cells: pa.Array, formats: list[str]) -> np.ndarray:
    encoded = cells.fill_null("").dictionary_encode()
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    times = np.full(len(distinct), "NaT", dtype="datetime64[us]")
    for time_format in formats:
        unread = np.isnat(times) & (distinct != "")
        if unread.any():
            parsed = pd.to_datetime(distinct[unread], format=time_format, errors="coerce", utc=True)
            times[unread] = parsed.tz_localize(None).as_unit("us").to_numpy()
    return times[encoded.indices.to_numpy()]
