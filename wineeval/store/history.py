"""A history: a folder with one file for each recorded run. No file is ever rewritten, and no two
jobs choose one name, so the folder merges in git without conflict."""

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from wineeval.errors import InputError
from wineeval.store.files import reading, versioned
from wineeval.store.git import git
from wineeval.store.record import FORMAT_VERSION, Record, restore_record, write_record

_SUFFIX = ".run.json"


@dataclass(frozen=True)
class Revision:
    """The commit that was checked out; it is empty outside a repository. `depth` counts it and its
    ancestors, and is None in a shallow clone. `dirty` says that a tracked file differed from it."""

    commit: str = ""
    subject: str = ""
    committed: str = ""
    depth: int | None = None
    dirty: bool = False

    @classmethod
    def checked_out(cls) -> Revision:
        try:
            shown = git(
                "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%H %ct %s"
            )
        except InputError:
            return cls()
        commit, seconds, subject = os.fsencode(shown).decode(errors="replace").split(" ", 2)
        is_shallow = git("rev-parse", "--is-shallow-repository") == "true"
        return cls(
            commit,
            subject,
            datetime.fromtimestamp(int(seconds), UTC).isoformat(),
            None if is_shallow else int(git("rev-list", "--count", commit, "--")),
            bool(git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no")),
        )


@dataclass(frozen=True)
class Entry:
    """`follows` is the name of the baseline's table, which a renamed table continues."""

    run: Record
    revision: Revision
    recorded: str
    follows: str


def open_history(folder: str | os.PathLike[str]) -> Revision:
    """Makes the folder, so that a bad one stops a command before it fits anything."""
    try:
        Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--record: cannot make the folder {folder}: {error.strerror}") from None
    return Revision.checked_out()


def add_entry(
    folder: str | os.PathLike[str], run: Record, revision: Revision, follows: str
) -> None:
    now = datetime.now(UTC)
    name = "-".join(filter(None, [f"{now:%Y%m%d-%H%M%S}", revision.commit[:12], uuid4().hex[:8]]))
    about = vars(revision) | {
        "recorded": now.isoformat(timespec="microseconds"),
        "follows": follows,
    }
    write_record(run, Path(folder, name + _SUFFIX).expanduser(), history=about)


def read_history(folder: str | os.PathLike[str]) -> list[Entry]:
    """In the commits' order, whenever they were recorded. Other files in the folder are left be."""
    path = Path(folder).expanduser()
    if not path.is_dir():
        raise InputError(f"{path} is no folder; `check --record DIR` makes a history")
    if not (entries := [_entry(file) for file in path.rglob(f"[!.]*{_SUFFIX}")]):
        raise InputError(f"{path} holds no recorded run; add one with: check BASE --record {path}")
    # Clocks can be wrong, but a commit always has more ancestors than its parent.
    by_depth = all(entry.revision.depth for entry in entries)

    def place(entry: Entry) -> tuple[int, str, int, bool, str]:
        depth, when = entry.revision.depth or 0, entry.revision.committed or entry.recorded
        return depth * by_depth, when, depth, entry.revision.dirty, entry.recorded

    return sorted(entries, key=place)


def _entry(file: Path) -> Entry:
    with reading(file, "recorded run"):
        stored = versioned(file.read_bytes(), file, FORMAT_VERSION)
        about = stored["history"]
        depth = about["depth"] and int(about["depth"])
        texts = (str(about[name]) for name in ("commit", "subject", "committed"))
        revision = Revision(next(texts), next(texts), next(texts), depth, bool(about["dirty"]))
        return Entry(
            restore_record(stored, file), revision, str(about["recorded"]), str(about["follows"])
        )
