"""What to run, and where. Flags, TOML files and the Python API all build these types."""

from dataclasses import dataclass
from typing import Any, Literal

from wineeval.errors import InputError
from wineeval.model_name import ModelName, model_names
from wineeval.options import (
    Costs,
    Options,
    choice,
    costs,
    edges,
    names,
    number,
    option,
    parameters,
    some_names,
    switch,
    text,
    whole,
)

Kind = Literal["classify", "regress"]
Parameters = dict[str, dict[str, Any]]

# Stands for `data` or `test` when the table came from memory.
FRAME = "<DataFrame>"
FORMATS = ("table", "markdown", "csv", "json", "latex", "html")
# The options of Execution that are not about folders.
WHERE = ("jobs", "device", "timeout", "cluster")
SHORTCUTS = ("copies", "over", "smote", "under", "features", "parameters", "luck")
EXPLANATIONS = ("importance", "curve", "tree", "subsets")


@dataclass(frozen=True)
class Reading(Options):
    """How to read a file. None means: work it out, and stop where it is ambiguous."""

    sheet: str | None = option(None, text, "NAME", "the workbook's sheet")
    sep: str | None = option(None, text, "CHAR", "the separator between cells")
    decimal: str | None = option(None, choice(".", ","), "CHAR", "the decimal mark: . or ,")
    encoding: str | None = option(None, text, "NAME", "an encoding other than UTF or Windows-1252")
    header_line: int | None = option(None, whole(0), "N", "the line of column names; 0 for none")
    date_order: str | None = option(None, choice("dmy", "mdy"), "dmy|mdy", "how to read 01/02/2024")
    allow_shift: tuple[str, ...] = option(
        (), names, "a,b", "columns whose new rows may differ in scale or labels"
    )


@dataclass(frozen=True)
class Question(Reading):
    """The table, what to predict from it, and which rows belong together."""

    data: str = option("red", text, "DATA", "red (default), white, both, or a file")
    target: str | None = option(None, text, "COL", "the column to predict (wine: quality)")
    kind: Kind | None = option(
        None, choice("classify", "regress"), "classify|regress", "inferred from the target"
    )
    bins: tuple[float, ...] = option((), edges, "4,6", "cut the target at these upper edges")
    order: tuple[str, ...] = option((), names, "low,high", "the order of text classes")
    positive: str | None = option(None, text, "LABEL", "the positive class of two (the rarer)")
    na_label: str | None = option(
        None, choice("missing", "class"), "missing|class", "what a target such as NA is"
    )
    features: tuple[str, ...] = option((), names, "a,b", "the columns to use; * is the usual ones")
    drop: tuple[str, ...] = option((), names, "a,b", "columns to leave out")
    group: str | None = option(None, text, "COL", "keep its rows in one fold; none to split")
    time: str | None = option(None, text, "COL", "train on the past only; none to shuffle")
    sample_weight: str | None = option(None, text, "COL", "weigh rows by this, in fits and scores")
    test: str | None = option(None, text, "FILE", "score on this fixed test table")
    copies: str = option(
        "auto", choice("auto", "group", "drop", "split"), "auto|group|drop|split", "identical rows"
    )


@dataclass(frozen=True)
class Experiment(Question):
    """One frozen, validated description of what to run. It alone decides the predictions;
    under a time limit the clock also decides which trials finish."""

    models: tuple[ModelName, ...] = option(
        (ModelName("default"),), model_names, "a,b", "names from `list`, or package.module:factory"
    )
    set: Parameters = option({}, parameters, "MODEL.NAME=VALUE", "a model's parameter; repeatable")
    balance: tuple[str, ...] = option((), names, "a,b", "balancings (all; regression: none)")
    prepare: tuple[str, ...] = option(
        ("none",), some_names, "a,b+c", "preparations to compare, such as none,outliers:2+log"
    )
    epochs: int | None = option(None, whole(1), "N", "exactly N ANN epochs, no early stopping")
    folds: int = option(5, whole(2, 1000), "N", "cross-validation folds (5)")
    repeats: int = option(1, whole(1, 1000), "N", "repeats with new folds (1)")
    holdout: float | None = option(None, number(0, 1), "SHARE", "one split in place of the folds")
    cv: str | None = option(
        None, text, "", "a scikit-learn splitter, or (train, test) pairs of row positions"
    )
    seed: int = option(0, whole(0), "N", "fixes the folds and every model (0)")
    model_seed: int = option(0, whole(0), "N", "reseeds the models and keeps the folds (0)")
    metrics: tuple[str, ...] = option((), names, "a,b", "further metrics")
    sort: str | None = option(None, text, "METRIC", "rank and tune by this (macro_f1 or rmse)")
    costs: Costs | None = option(
        None, costs, "miss=5,false_alarm=1", "decide and rank by cost; or a matrix, 0,1;5,0"
    )
    tune: bool = option(False, switch, "", "nested parameter search for every model")
    search: str = option("random", choice("random", "grid"), "random|grid", "how to tune (random)")
    space: Parameters = option({}, parameters, "MODEL.NAME=a,b", "values to try; repeatable")
    budget: int = option(10, whole(1), "N", "candidates in a random search (10)")
    inner_folds: int = option(3, whole(2, 1000), "N", "folds inside each training fold (3)")
    subsets: bool = option(False, switch, "", "nested feature-subset search for every model")
    max_subsets: int = option(255, whole(1), "N", "above this many, search stepwise (255)")
    race: bool = option(False, switch, "", "drop trials that cannot win, after fitting a little")
    time_limit: float | None = option(None, number(0), "S", "race to an answer within S seconds")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.test is not None and self.holdout is not None:
            raise InputError("--test and --holdout both say what to score on; give one")
        if self.cv and (self.test or self.holdout or self.folds != 5 or self.repeats != 1):
            raise InputError("cv gives the splits, so folds, repeats, holdout and test do nothing")
        if self.kind == "regress" and (self.bins or self.order or self.positive):
            raise InputError("--bins, --order and --positive are about classes, not --kind regress")


@dataclass(frozen=True)
class Execution(Options):
    """Where a run works and is stored."""

    jobs: int | None = option(None, whole(1), "N", "worker processes (one for each core)")
    device: str = option(
        "auto", choice("auto", "cpu", "cuda"), "auto|cpu|cuda", "for the ANNs and xgboost"
    )
    timeout: float | None = option(None, number(0), "S", "seconds that one trial may work")
    cluster: str | None = option(None, text, "ADDRESS", "run the trials on this Dask scheduler")
    out: str | None = option(None, text, "DIR", "the run's folder (a new one in results/runs)")
    overwrite: bool = option(False, switch, "", "replace the run that --out holds")
    resume: str | None = option(None, text, "DIR", "finish this run")
    extend: str | None = option(None, text, "RUN", "reuse this run's trials and add to them")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.resume and (self.extend or self.out):
            raise InputError("--resume finishes a run in its own folder; drop --extend and --out")


def _counts(value: Any) -> tuple[int, ...]:
    return tuple(whole(1, 20_000_000)(name) for name in some_names(value))


@dataclass(frozen=True)
class Sweep(Options):
    """What `throughput` varies."""

    rows: tuple[int, ...] | None = option(None, _counts, "N,N", "table sizes (1/4, 1 and 4 times)")
    stacks: tuple[int, ...] = option((1, 5, 25), _counts, "N,N", "ANNs at once on a card (1,5,25)")
    samples: int = option(5, whole(3), "N", "timed samples of each (5)")


@dataclass(frozen=True)
class Gate(Options):
    """What counts as a regression."""

    metric: str | None = option(None, text, "METRIC", "judge by this alone (every stored metric)")
    max_drop: float | None = option(None, number(-1e-300), "X", "in place of the measured noise")
    gate: str = option(
        "quality",
        choice("quality", "speed"),
        "quality|speed",
        "speed: stored timings can fail it too",
    )
    max_slowdown: float | None = option(None, number(1), "RATIO", "1.25, or 1.15 with --against")


@dataclass(frozen=True)
class View(Options):
    """How much of a leaderboard to show."""

    top: int | None = option(None, whole(1), "N", "only the best N trials")
    all: bool = option(False, switch, "", "every trial, also in the terminal")
    columns: tuple[str, ...] = option((), names, "a,b", "only these columns, by their CSV names")
