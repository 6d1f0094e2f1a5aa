"""A TOML file of options."""

import os
import tomllib
from pathlib import Path
from typing import Any

from wineeval.data.wine import WINE
from wineeval.errors import InputError, one_line
from wineeval.experiment import Execution, Experiment
from wineeval.options import check_keys

type PathLike = str | os.PathLike[str]

RUN_OPTIONS = [name for name in (*Experiment.names(), *Execution.names()) if name != "cv"]


class IsStudyError(InputError):
    pass


def read_toml(path: PathLike) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {str(error.strerror).lower()}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML ({one_line(error)})") from None


def read_config(path: PathLike) -> dict[str, Any]:
    keys = read_toml(path)
    if "part" in keys:
        raise IsStudyError(f"{path} holds several experiments; run it as a study")
    try:
        return beside(path, check_keys(keys, RUN_OPTIONS))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def beside(file: PathLike, options: dict[str, Any]) -> dict[str, Any]:
    """A TOML file's tables are named from its own folder."""
    tables = {k: v for k, v in options.items() if k in ("data", "test") and isinstance(v, str)}
    return options | {
        k: str(Path(file).parent / Path(v).expanduser()) for k, v in tables.items() if v not in WINE
    }
