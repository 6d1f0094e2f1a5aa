"""Rewriting the marked block of a README, and no other byte of it."""

import re
from pathlib import Path

from wineeval.analysis.findings import TIMED_LINES
from wineeval.errors import InputError
from wineeval.report.board_tables import TIMED_HEADERS
from wineeval.store.files import reading, replacing

_FENCED = re.compile(rb"^(```+|~~~+).*?^\1", re.DOTALL | re.MULTILINE)


def update_block(path: Path, markdown: str, name: str | None = None) -> None:
    before, block, after = _split(path, name)
    newline = b"\r\n" if b"\r\n" in block + before else b"\n"
    with replacing(path) as draft:
        draft.write_bytes(before + f"\n\n{markdown}\n".encode().replace(b"\n", newline) + after)


def is_current(path: Path, markdown: str, name: str | None = None) -> bool:
    """Timings aside."""
    return _untimed(_split(path, name)[1].decode(errors="replace")) == _untimed(markdown)


def _split(path: Path, name: str | None) -> tuple[bytes, bytes, bytes]:
    with reading(path, "text file"):
        text = path.read_bytes()
    start, end = f"<!-- wineeval:start{f' {name}' if name else ''} -->", "<!-- wineeval:end -->"
    # Markers that are quoted as an example mark nothing.
    searched = _FENCED.sub(lambda fence: b" " * len(fence[0]), text)
    starts = [m.end() for m in re.finditer(b"(?<!`)" + re.escape(start.encode()), searched)]
    stop = searched.find(end.encode(), starts[0]) if len(starts) == 1 else -1
    if stop < 0 or b"<!-- wineeval:start" in searched[starts[0] : stop]:
        raise InputError(f"{path} must hold {start} once, and then {end}")
    return text[: starts[0]], text[starts[0] : stop], text[stop:]


def _untimed(markdown: str) -> list[list[str]]:
    lines: list[list[str]] = []
    headers: list[str] = []
    for line in map(str.strip, markdown.splitlines()):
        if line.startswith("|"):
            cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)]
            headers = headers or cells
            if line.strip("|:- "):
                pairs = zip(headers, cells, strict=False)
                lines.append([cell for header, cell in pairs if header not in TIMED_HEADERS])
        else:
            headers = []
            if line and not line[2:].startswith(TIMED_LINES):
                lines.append([line])
    return lines
