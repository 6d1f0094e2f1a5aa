"""Writing a file whole or not at all, and JSON that carries a format version."""

import json
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from wineeval.errors import InputError, one_line


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block has filled it."""
    path = path.resolve()
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        if durable:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))  # a path in another encoding


def to_json(value: Any, open_levels: int) -> str:
    """Indented that many levels deep and compact below, so that a diff shows what changed."""

    def spread(part: Any, level: int) -> str:
        nested = isinstance(part, dict) or (isinstance(part, list) and dict in map(type, part))
        if level == open_levels or not part or not nested:
            return json.dumps(finite(part), ensure_ascii=False, separators=(",", ":"))
        if isinstance(part, list):
            ends, lines = "[]", [spread(item, level + 1) for item in part]
        else:
            ends = "{}"
            lines = [f"{spread(key, level)}: {spread(v, level + 1)}" for key, v in part.items()]
        indent = "\n" + " " * level
        return f"{ends[0]}{indent} {f',{indent} '.join(lines)}{indent}{ends[1]}"

    return spread(value, 0) + "\n"


def finite(value: Any) -> Any:
    """JSON has no NaN or infinity; they are stored as null."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    """Whatever goes wrong in the block is reported as damage to that file."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"cannot read {path}: {str(error.strerror).lower()}") from None
    except ImportError as error:
        raise InputError(f"{path} needs a module that is not installed ({error})") from None
    except Exception as error:  # damage surfaces as errors of many types
        raise InputError(f"{path} is damaged, or is no {what} ({one_line(error)})") from None


def versioned(text: bytes, path: Path, newest: int) -> dict[str, Any]:
    stored = json.loads(text)
    if stored["format_version"] > newest:
        raise InputError(
            f"{path} has format version {stored['format_version']}, newer than this wineeval "
            f"reads ({newest}); upgrade wineeval"
        )
    return stored
