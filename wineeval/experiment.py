from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """How to read a file. None means: work it out, and stop where it is ambiguous."""

    sheet: str | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    date_order: str | None = None
