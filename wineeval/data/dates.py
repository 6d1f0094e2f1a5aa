"""How dates and times of day are written. Each function takes a column's strings."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wineeval.data.spellings import MISSING, as_numbers, matches, rewritten

CLOCK = (
    r"(?i)(?P<h>\d{1,3}):(?P<m>[0-5]\d(?:\.\d+)?)(?::(?P<s>[0-6]\d(?:[.,]\d{1,6})?)\d*)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<zone>[+-]\d\d):?(?P<zone_m>\d\d)?)?"
)
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
    r"|\d\d?[-/. ]+[a-z]{3,9}[-/., ]+\d\d(?:\d\d)?|[a-z]{3,9}[-. ]+\d\d?[-, ]+\d{4}|\d{4} w\d\d? \d"
)
DATE = rf"(?i)(?P<day>{_DAY})(?:(?:[t:_]|,? +)(?P<clock>{re.sub(r'P<\w+>', ':', CLOCK)}))?"
_FORMATS = ["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%d %B %y", "%G W%V %u"]
_ORDERS = {"dmy": ["%d %m %Y", "%d %m %y"], "mdy": ["%m %d %Y", "%m %d %y"]}
_Y, _M, _D = r"((?:19|20)\d\d)", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_NAMED = r"((?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_RARER_DAYS = [
    (r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* +", ""),
    (r"(?i)(\d)(?:st|nd|rd|th)(?: of)?\b|( )at |(sep)t\b", r"\1\2\3"),
    (rf"(?i)^(\d\d?){_NAMED}(\d\d)", r"\1 \2 \3"),
    (rf"(?i)^{_Y}[-/. ]{_NAMED}[-/. ](\d\d?)", r"\3 \2 \1"),
    (rf"(?i)^{_NAMED} +(\d\d?) (\d\d:.+) {_Y}$", r"\2 \1 \4 \3"),
    (rf"^{_Y}{_M}{_D}[T _](\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (rf"^{_Y}年(\d\d?)月(\d\d?)日", r"\1-\2-\3"),
]
_PERIODS = [
    (rf"^{_Y}(?:[-/]|[- ]?[Mm]){_M}$|^{_Y}[Mm]([1-9])$", r"\1\3-\2\4-1"),
    (rf"^(0?[1-9]|1[0-2])[-/]{_Y}$", r"\2-\1-1"),
    (rf"(?i)^{_NAMED}[-/., ]*{_Y}$|^{_Y}[-/ ]?{_NAMED}$", r"1 \1\4 \2\3"),
    (rf"(?i)^{_Y}[- ]?w(\d\d?)$", r"\1 W\2 1"),
    *((rf"(?i)^{_Y}\W?q{q}$|^q{q}\W?{_Y}$", rf"\1\2-{3 * q - 2}-1") for q in range(1, 5)),
]
_H, _S = r"([01]\d|2[0-3])", r"([0-5]\d)"
# Digits that so few numbers have that, with enough different ones, they need no date's name.
_CALENDAR = {
    "yyyymmdd": (_Y + _M + _D, r"\1-\2-\3"),
    "yyyymm": (_Y + _M, r"\1-\2-1"),
    "yyyymmddhh": (_Y + _M + _D + _H, r"\1-\2-\3 \4:00"),
    "yyyymmddhhmm": (_Y + _M + _D + _H + _S, r"\1-\2-\3 \4:\5"),
    "yyyymmddhhmmss": (_Y + _M + _D + _H + _S + _S, r"\1-\2-\3 \4:\5:\6"),
}
_DIGITS = _CALENDAR | {"ddmmyyyy or mmddyyyy": (rf"([0-3]?\d){_D}{_Y}", r"\1/\2/\3")}
# Counts since an epoch: the microseconds in one, and the range in which a count is believed.
_COUNTS = {
    "spreadsheet serials": (864e8, 1e4, 7.5e4),
    "Unix seconds": (1e6, 3e8, 3e9),
    "Unix milliseconds": (1e3, 3e11, 3e12),
    "Unix microseconds": (1, 3e14, 3e15),
    "Unix nanoseconds": (1e-3, 3e17, 3e18),
}
_DATE_NAME = (
    r"(?!.*\b(to|per|by|since|days|price|amount|total|sales|count)\b)(day|month|week|period|when"
    r"|.*\b(?!update|\w*(?:candi|man|vali)date)(\w*date|dates|dt|datetime|timestamp|\w*datum|fecha"
    r"|dob|birthday|created|updated|modified|\w+ed (at|on))\b.*)"
)
_TIME_NAME = r"t|.*\b(\w*time|ts|epoch|unix\w*|utc|start|end|seen|login|at|month|ym|period)\b.*"


def words_of(name: str) -> str:
    """OrderDate and order_date both give `order date`."""
    return re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def written_out(cells: pa.Array) -> pa.Array:
    """Rarer spellings as ones that DATE matches. A month, week or quarter is its first day."""
    if matches(cells, f"{MISSING}|{DATE}").all():
        return cells
    days = rewritten(cells, _RARER_DAYS)
    periods = rewritten(days, _PERIODS)  # all or none, because 2011-12 may be a season
    return periods if matches(periods, f"{MISSING}|{DATE}").all() else days


def digits_of(cells: pa.Array, name: str, usual: str | None) -> str | None:
    """How these distinct cells write dates as bare numbers, if they do. `usual` is tried first."""
    is_long = matches(cells, r"\d{5,}(?:[.,]\d+)?|\d\.?\d*[eE]\+\d+")
    if not is_long.any() or not matches(cells.filter(~is_long), rf"{MISSING}|0+(?:\.0)?").all():
        return None
    cells = cells.filter(is_long)
    numbers, digits = _bare(cells)
    fits = [how for how, (pattern, _) in _DIGITS.items() if matches(digits, pattern).all()]
    fits += [how for how, (_, a, b) in _COUNTS.items() if a <= numbers.min() <= numbers.max() < b]
    words = words_of(name)
    if usual is None and not re.fullmatch(_DATE_NAME, words):
        is_time = re.fullmatch(_TIME_NAME, words)
        # Ids that count up stay within one month, and few other numbers are all whole minutes.
        has_months = len(pc.utf8_slice_codeunits(digits, 0, 6).unique()) > 1 and len(cells) > 12
        is_minutes = len(cells) > 12 and not (numbers % 60).any()
        believed = [*_CALENDAR] * bool(is_time or has_months)
        believed += [how for how in _COUNTS if how.startswith("Unix") and (is_time or is_minutes)]
        fits = [how for how in fits if how in believed]
    return usual if usual in fits else next(iter(fits), None)


def from_digits(cells: pa.Array, how: str) -> pa.Array:
    """Bare numbers as spellings that DATE matches. Zero stands for no date."""
    numbers, digits = _bare(cells)
    if how in _DIGITS:
        days = rewritten(digits, [(f"^{_DIGITS[how][0]}$", _DIGITS[how][1])])
    else:
        since_1970 = (numbers - (0 if how.startswith("Unix") else 25569)) * _COUNTS[how][0]
        days = pa.array(since_1970.round(-3).astype("M8[us]"), from_pandas=True).cast(cells.type)
    return pc.coalesce(pc.if_else(numbers == 0, pa.scalar("", cells.type), days), cells)


def _bare(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    numbers = as_numbers(pc.replace_substring(cells, ",", "."), ".")
    whole = pa.array(numbers, mask=~(np.trunc(numbers) == numbers) | (abs(numbers) > 2**53))
    return numbers, whole.cast(pa.int64()).cast(cells.type)


def as_seconds(clocks: pa.Array) -> np.ndarray:
    """Seconds since midnight, in UTC where a zone is given, and NaN where a cell is no time."""
    encoded = clocks.fill_null("").dictionary_encode()
    h, m, s, half, zone, zone_m = pc.extract_regex(encoded.dictionary, f"^{CLOCK}$").flatten()
    parts = (rewritten(part, [("^$", "0"), (",", ".")]) for part in (h, m, s, zone, zone_m))
    hours, minutes, seconds, ahead, ahead_m = (np.asarray(part.cast("f8")) for part in parts)
    hours = np.where(matches(half, ".+"), hours % 12 + 12 * matches(half, "(?i)pm"), hours)
    total = (hours - ahead) * 3600 + (minutes - np.copysign(ahead_m, ahead)) * 60 + seconds
    is_short = matches(s, "")  # among race times, 59:30 comes before 1:00:15
    are_minutes = (hours[is_short] > 24).any() or matches(m, r".+\..+").any()
    return np.where(is_short & are_minutes, total / 60, total)[encoded.indices.to_numpy()]


def as_dates(cells: pa.Array) -> dict[str, np.ndarray]:
    """The cells as datetime64 under each order of day and month, and NaT where one is no date."""
    day, clock = pc.extract_regex(cells, f"^{DATE}$").flatten()
    days = rewritten(day.fill_null(""), [("[-/., ]+", " ")]).dictionary_encode()
    since_midnight = (np.nan_to_num(as_seconds(clock)) * 1e6).round().astype("m8[us]")
    distinct, readings = np.asarray(days.dictionary), {}
    for order, formats in _ORDERS.items():
        times = np.full(len(distinct), "NaT", dtype="datetime64[us]")
        for day_format in ["%Y %m %d", *formats, *_FORMATS]:
            if (unread := np.isnat(times) & (distinct != "")).any():
                times[unread] = pd.to_datetime(distinct[unread], format=day_format, errors="coerce")
        readings[order] = times[days.indices.to_numpy()] + since_midnight
    return readings
