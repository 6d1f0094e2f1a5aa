"""Counts, lists and figures, as sentences have them."""

import math
from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def repeated_rows(count: int, total: int) -> str:
    verb = "repeats" if count == 1 else "repeat"
    return f"{counted(count, 'row')} ({count / total:.0%}) {verb} another row's features"


def listed(items: Iterable[object], most: int = 5) -> str:
    names = [str(item) for item in items]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def decimals(scale: float) -> int:
    """Enough to show three or four digits of a score of this size."""
    if not math.isfinite(scale) or not scale:
        return 3
    digits = math.floor(math.log10(abs(scale))) + 1
    return 3 if -1 <= digits <= 1 else max(0, min(12, 4 - digits if digits > 0 else 3 - digits))


def figure(value: float, places: int | None = None) -> str:
    if math.isnan(value):
        return ""
    return f"{value:z,.{decimals(value) if places is None else places}f}"
