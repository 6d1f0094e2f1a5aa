"""Asking git about the working tree, which is only read."""

import os
import subprocess
from pathlib import Path

from wineeval.errors import InputError


def git(*arguments: str | Path, **environment: str) -> str:
    """Its output is decoded as file names are, so a path comes back whole in any locale."""
    try:
        done = subprocess.run(
            ["git", *arguments], capture_output=True, env=os.environ | environment
        )
    except OSError:
        raise InputError("this needs git, which is not installed") from None
    if done.returncode:
        raise InputError(f"git: {done.stderr.decode(errors='replace').partition('\n')[0]}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def repository_root() -> Path:
    return Path(git("rev-parse", "--show-toplevel"))


def copy_commit(repository: Path, commit: str, tree: Path, index: Path) -> None:
    """The commit's files, and those of its submodules that are checked out, by way of an index
    of their own."""
    index.unlink(missing_ok=True)
    git("-C", repository, "read-tree", commit, GIT_INDEX_FILE=str(index))
    git("-C", repository, "checkout-index", "--all", f"--prefix={tree}/", GIT_INDEX_FILE=str(index))
    for entry in git("-C", repository, "ls-tree", "-r", "-z", commit).split("\0"):
        about, _, path = entry.partition("\t")
        if about.startswith("160000 ") and (repository / path / ".git").exists():
            try:
                copy_commit(repository / path, about.split()[2], tree / path, index)
            except InputError as error:
                raise InputError(f"fetch more of the submodule {path} ({error})") from None
