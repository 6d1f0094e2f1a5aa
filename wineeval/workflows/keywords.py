"""The keywords of the public functions, for type checkers. A test keeps them equal to the flags."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from wineeval.experiment import Kind
from wineeval.workflows.config import PathLike
from wineeval.workflows.request import Data

# A list, or one comma-separated string.
Names = str | Sequence[str]


class ReadingOptions(TypedDict, total=False):
    sheet: str
    sep: str
    decimal: str
    encoding: str
    header_line: int
    date_order: str
    allow_shift: Names


class QuestionOptions(ReadingOptions, total=False):
    target: str
    kind: Kind
    bins: float | str | Sequence[float]
    order: Names
    positive: str | int | float | bool
    na_label: str
    features: Names
    drop: Names
    group: str
    time: str
    sample_weight: str
    test: Data
    copies: str
    config: PathLike
    quiet: bool


class RunOptions(QuestionOptions, total=False):
    models: Any
    set: Mapping[str, Any]
    balance: Names
    prepare: Names
    epochs: int
    folds: int
    repeats: int
    holdout: float
    seed: int
    model_seed: int
    metrics: Names
    sort: str
    tune: bool
    search: str
    space: Mapping[str, Any]
    budget: int
    inner_folds: int
    subsets: bool
    max_subsets: int
    jobs: int
    device: str
    timeout: float
    cluster: str
    out: PathLike
    overwrite: bool
    resume: PathLike
    extend: PathLike


class GateOptions(TypedDict, total=False):
    metric: str
    max_drop: float
    gate: str
    max_slowdown: float


class CheckOptions(RunOptions, GateOptions, total=False):
    data: Data
