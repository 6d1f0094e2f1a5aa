"""suite.json: the tables of a suite, each of which is an ordinary run in a folder beside it."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path

from wineeval.errors import InputError
from wineeval.experiment import Experiment
from wineeval.store.files import reading, to_json, versioned, write_text

FORMAT_VERSION = 1
SUITE = "suite.json"


@dataclass(frozen=True)
class Suite:
    """`tables` are by name."""

    title: str
    tables: dict[str, Experiment]

    def folders(self, home: Path) -> dict[str, Path]:
        stems = {name: re.sub(r"[^\w-]+", "-", name)[:40] for name in self.tables}
        return {name: home / f"{n}-{stem}" for n, (name, stem) in enumerate(stems.items(), 1)}


def suite_folder(reference: object) -> Path | None:
    """Of a suite's folder or its suite.json; None for anything else."""
    if not isinstance(reference, str | Path):
        return None
    path = Path(reference).expanduser()
    folder = path.parent if path.name == SUITE else path
    return folder if (folder / SUITE).is_file() else None


def require_no_suite(folder: Path, overwrite: bool) -> None:
    if (folder / SUITE).exists():
        read_suite(folder)  # only one of ours is replaced
        if not overwrite:
            raise InputError(f"{folder} holds a suite; give --resume {folder}, or --overwrite")


def write_suite(suite: Suite, folder: Path) -> None:
    write_text(folder / SUITE, to_json({"format_version": FORMAT_VERSION, **asdict(suite)}, 3))


def read_suite(folder: Path) -> Suite:
    with reading(path := folder / SUITE, "suite"):
        stored = versioned(path.read_bytes(), path, FORMAT_VERSION)
        return Suite(stored["title"], {k: Experiment(**v) for k, v in stored["tables"].items()})
