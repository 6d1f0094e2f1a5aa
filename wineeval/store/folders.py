"""Where runs are: finding one, and claiming a folder for a new one."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from wineeval.errors import InputError
from wineeval.store.record import CURVES, PREDICTIONS, RECORD, Record, read_record

RUNS = Path("results", "runs")
UNFINISHED, START, LOG = "unfinished", "unfinished/start.json", "workers.log"


def open_run(reference: str | os.PathLike[str]) -> Record:
    """From a run's folder, its record's file, or `latest`."""
    path = locate(reference, RECORD)
    if path.is_dir():
        if (path / UNFINISHED).exists() and not (path / RECORD).exists():
            raise InputError(
                f"the run in {path} is unfinished; finish it with: run --resume {path}"
            )
        path /= RECORD
    return read_record(path)


def locate(reference: str | os.PathLike[str], marker: str) -> Path:
    """`latest` is the folder in results/runs whose `marker` is the newest."""
    if reference != "latest":
        return Path(reference).expanduser()
    found = list(RUNS.glob(f"*/{marker}"))
    if not found:
        raise InputError(f"there is no latest run: {RUNS} holds none with a {marker}")
    return RUNS / max(found, key=lambda path: path.stat().st_mtime_ns).relative_to(RUNS).parts[0]


def open_to_resume(reference: str) -> tuple[Path, Record]:
    """The folder, and its record; an unfinished run has its start for one."""
    folder = locate(reference, START)
    record = read_record(folder / START) if (folder / START).exists() else open_run(folder)
    return folder if folder.is_dir() else folder.parent, record


def new_folder(data_name: str) -> Path:
    name = re.sub(r"[^\w-]+", "", data_name.partition(".")[0])[:40]
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{name}"
    for attempt in count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            RUNS.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                folder.mkdir()
                return folder
        except OSError as error:
            raise InputError(f"cannot make {folder}: {error.strerror}; give --out") from None
    raise AssertionError


def require_free(folder: Path, overwrite: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out {folder} is a file, not a folder")
    if (folder / UNFINISHED).exists() and not (folder / START).exists():
        if any(path.suffix != ".tmp" for path in (folder / UNFINISHED).iterdir()):
            raise InputError(f"{folder / UNFINISHED} is in the way; choose another --out")
    elif (folder / START).exists() and not overwrite:
        raise InputError(
            f"{folder} holds an unfinished run; give --resume {folder}, or --overwrite"
        )
    held = [
        folder / name for name in (RECORD, PREDICTIONS, CURVES, LOG) if (folder / name).exists()
    ]
    ours = _written_by_a_run(folder) if held else set()
    if foreign := [path for path in held if path.name not in ours]:
        raise InputError(f"{foreign[0]} is in the way, and no run wrote it; choose another --out")
    if held and not overwrite:
        raise InputError(f"{folder} already holds a run; choose another --out, or give --overwrite")


def _written_by_a_run(folder: Path) -> set[str]:
    """An unfinished run may have written any of them before it was cut short."""
    if (folder / START).exists():
        return {RECORD, PREDICTIONS, CURVES, LOG}
    try:
        stored = json.loads((folder / RECORD).read_bytes())
        has_curves = any("epochs" in trial["fits"] for trial in stored["trials"])
        return (
            {RECORD, PREDICTIONS, LOG, *[CURVES] * has_curves}
            if stored["format_version"]
            else set()
        )
    except OSError, ValueError, LookupError, TypeError:
        return set()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is working in {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None
    with held:
        yield
        with suppress(OSError):
            (folder / ".lock").unlink()
