"""`run --suite`: one experiment over many tables, on one pool of workers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wineeval.analysis.leaderboard import Board
from wineeval.errors import InputError, naming
from wineeval.experiment import WHERE, Execution, Experiment, Kind
from wineeval.options import check_keys
from wineeval.report.ranking import ranking_report
from wineeval.report.report import Report
from wineeval.store.folders import START, new_folder
from wineeval.store.record import RECORD
from wineeval.store.suites import (
    Suite,
    read_suite,
    require_no_suite,
    suite_folder,
    write_suite,
)
from wineeval.workflows.config import RUN_OPTIONS, PathLike, beside, read_toml
from wineeval.workflows.keywords import Models, Names, Scoring, Scorings, with_options
from wineeval.workflows.request import Request
from wineeval.workflows.run import carry_out, plan_run

_TABLE_OPTIONS = [name for name in RUN_OPTIONS if name in Experiment.names()]
# A table up to this size is kept from its check until its turn; a larger one is read again.
_KEPT_BYTES = 8 << 20


@with_options
def run_suite(
    suite: PathLike | None = None,
    *,
    target: str | None = None,
    kind: Kind | None = None,
    bins: float | str | Sequence[float] | None = None,
    order: Names | None = None,
    positive: str | float | bool | None = None,
    na_label: str | None = None,
    features: Names | None = None,
    drop: Names | None = None,
    group: str | None = None,
    time: str | None = None,
    sample_weight: str | None = None,
    copies: str | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    date_order: str | None = None,
    allow_shift: Names | None = None,
    models: Models = None,
    set: Mapping[str, Any] | None = None,
    balance: Names | None = None,
    prepare: Names | None = None,
    epochs: int | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    holdout: float | None = None,
    seed: int | None = None,
    model_seed: int | None = None,
    metrics: Scorings | None = None,
    sort: Scoring | None = None,
    tune: bool | None = None,
    search: str | None = None,
    space: Mapping[str, Any] | None = None,
    budget: int | None = None,
    inner_folds: int | None = None,
    subsets: bool | None = None,
    max_subsets: int | None = None,
    race: bool | None = None,
    time_limit: float | None = None,
    jobs: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
    overwrite: bool | None = None,
    resume: PathLike | None = None,
    quiet: bool | None = None,
) -> Report:
    """Run one experiment on each `[[table]]` of the TOML file `suite`, and rank the models.

    The keywords override the file's. Each table is stored as a run, in a folder under `out`.
    """
    return suite_report(suite, Request.of(locals()), "markdown")


def suite_report(file: PathLike | None, request: Request, format: str) -> Report:
    execution = request.execution
    if execution.extend or "data" in request.asked.given:
        raise InputError("a suite takes its tables from its file, and cannot --extend")
    resumed = suite_folder(execution.resume)
    if execution.resume and not resumed:
        raise InputError(f"{execution.resume} holds no suite to resume")
    title, where, requests = _of_file(file, request) if file else _of_folder(resumed, request)
    suite = Suite(title, {name: each.experiment for name, each in requests.items()})
    home = resumed or Path(execution.out or "")
    if resumed and list(read_suite(resumed).tables) != list(suite.tables):
        raise InputError(f"--resume cannot change the tables of the suite in {resumed}")
    if execution.out:
        require_no_suite(home, execution.overwrite)

    plans = {}
    for name, folder in suite.folders(home).items():  # a slip in the last table does not wait
        if resumed or execution.out:
            requests[name] = _into(requests[name], folder, bool(resumed))
        with naming(name):
            plan = plan_run(requests[name])
        plans[name] = plan if plan.setup.data.x.nbytes <= _KEPT_BYTES else None
    home = home if resumed or execution.out else new_folder(title)
    write_suite(suite, home)

    boards = {}
    with replace(request, execution=where).evaluator() as evaluator:
        for number, (name, folder) in enumerate(suite.folders(home).items(), 1):
            request.listener.say(f"[{number}/{len(plans)}] {name}")
            try:
                with naming(name):
                    plan = plans[name] or plan_run(requests[name])
                    boards[name] = Board(carry_out(replace(plan, folder=folder), evaluator))
            except (KeyboardInterrupt, InputError) as error:
                error.__notes__ = [f"what is finished is kept; go on with: run --resume {home}"]
                raise
    request.listener.say(f"stored in {home}")
    return ranking_report(boards, request.view, format, title)


def _of_file(file: PathLike, request: Request) -> tuple[str, Execution, dict[str, Request]]:
    shared = read_toml(file)
    tables, title = shared.pop("table", None), str(shared.pop("title", Path(file).stem))
    if not isinstance(tables, list) or not tables or not all(isinstance(t, dict) for t in tables):
        raise InputError(f"{file}: begin each table with [[table]]")
    if not all("data" in table for table in tables):
        raise InputError(f"{file}: each [[table]] needs its `data`")
    shared = check_keys(shared, [*_TABLE_OPTIONS, *WHERE])
    requests = {}
    for name, table in zip(_names(tables), tables, strict=True):
        with naming(name):
            own = check_keys(table, ["name", *_TABLE_OPTIONS])
            requests[name] = request.under(*(beside(file, each) for each in (shared, own)))
    where = {name: shared[name] for name in WHERE if name in shared}
    return title, Execution.take(where | request.execution.chosen()), requests


def _of_folder(folder: Path | None, request: Request) -> tuple[str, Execution, dict[str, Request]]:
    """What is stored names no model for importing."""
    if folder is None:
        raise InputError("name the suite's TOML file, or a suite to resume")
    suite, requests = read_suite(folder), {}
    for name, experiment in suite.tables.items():
        asked = Experiment.take({k: v for k, v in request.asked.chosen().items() if k != "models"})
        requests[name] = replace(request, asked=asked, configured=Experiment.take(vars(experiment)))
    return suite.title, request.execution, requests


def _names(tables: list[dict[str, Any]]) -> list[str]:
    names = [str(t.get("name") or Path(str(t["data"])).name.partition(".")[0]) for t in tables]
    counts = Counter(names)
    return [f"{name} ({n})" if counts[name] > 1 else name for n, name in enumerate(names, 1)]


def _into(request: Request, folder: Path, resuming: bool) -> Request:
    has_begun = resuming and any((folder / name).exists() for name in (START, RECORD))
    resume, out = (str(folder), None) if has_begun else (None, str(folder))
    return replace(request, execution=replace(request.execution, resume=resume, out=out))
