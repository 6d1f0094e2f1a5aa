"""Studies: several commands in one TOML file, with one report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from wineeval.analysis.leaderboard import Board
from wineeval.errors import InputError, require_known, unknown
from wineeval.experiment import WHERE, Kind, View
from wineeval.options import check_keys
from wineeval.report.blocks import Block, Heading, Paragraph, Plot, Table, flattened, signed
from wineeval.report.report import Report
from wineeval.report.runs import run_report
from wineeval.store.folders import new_folder
from wineeval.workflows.audit import audit
from wineeval.workflows.config import RUN_OPTIONS, PathLike, beside, read_toml
from wineeval.workflows.explain import explain
from wineeval.workflows.fit import fit
from wineeval.workflows.keywords import (
    ByRow,
    Data,
    Models,
    Names,
    Scoring,
    Scorings,
    taken_by,
    with_options,
)
from wineeval.workflows.request import Request
from wineeval.workflows.run import evaluate
from wineeval.workflows.stored_run import Run

STUDIES = Path(__file__).parent.parent / "studies"
_OF_EVERY_PART = ("command", "title", "text", "plots", "reported")
_COMMANDS = {
    "run": [*RUN_OPTIONS, *View.names()],
    "audit": [*RUN_OPTIONS, "shortcuts"],
    "explain": ["trial", "show", "depth", "sort"],
    "predict": ["trial", "rows"],
}


def study_titles() -> dict[str, str]:
    return {path.stem: read_toml(path)["title"] for path in sorted(STUDIES.glob("*.toml"))}


@with_options
def run_study(
    study: PathLike,
    *,
    data: Data = None,
    target: str | None = None,
    kind: Kind | None = None,
    bins: float | str | Sequence[float] | None = None,
    order: Names | None = None,
    positive: str | float | bool | None = None,
    na_label: str | None = None,
    features: Names | None = None,
    drop: Names | None = None,
    group: ByRow = None,
    time: str | None = None,
    sample_weight: ByRow = None,
    test: Data = None,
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
    quiet: bool | None = None,
) -> Report:
    """Run a study that ships with wineeval, by name, or the one in a TOML file.

    The keywords, such as `jobs` or `repeats`, override those of every part. Runs are stored in
    numbered folders under `out`.
    """
    options, path = taken_by(evaluate, locals()), _find(study)
    described, request = read_toml(path), Request.of(options)
    parts = read_parts(described, path)
    overrides = {k: v for k, v in options.items() if v is not None and k != "out"}
    folder = Path(request.execution.out or new_folder(path.stem))
    blocks: list[Block] = _paragraphs(described.get("text"))
    tables: dict[str, pd.DataFrame] = {}
    failed, run = False, None
    for number, part in enumerate(parts, 1):
        title = part.get("title", f"Part {number}")
        request.listener.say(f"[{number}/{len(parts)}] {title}")
        own = {k: v for k, v in part.items() if k not in _OF_EVERY_PART}
        if part["command"] == "run":
            view = {name: own.pop(name) for name in View.names() if name in own}
            own["out"] = folder / str(number)
            run = evaluate(**own | overrides)
            report = run_report(Board(run), View.take(view), "markdown")
            drawn = (
                run_report(Board(run), View(), "markdown", True).blocks if part.get("plots") else []
            )
            report = replace(
                report, blocks=report.blocks + [b for b in flattened(drawn) if isinstance(b, Plot)]
            )
            scores = run.leaderboard()
        else:
            report = _follow(part["command"], own, overrides, run)
            scores = next(iter(report.tables.values()))
        blocks += [Heading(title), *_paragraphs(part.get("text"))]
        blocks += _with_chosen_plots(report, part.get("plots", []), f"{path.stem}-{number}")
        if "reported" in part:
            blocks.append(
                Table.of(_beside_reported(part["reported"], scores), {"difference": signed})
            )
        tables |= {f"{number} {name}": table for name, table in report.tables.items()}
        failed |= report.failed
    request.listener.say(f"stored in {folder}")
    together = pd.concat(
        [t.assign(part=k) for k, t in tables.items() if k.endswith("leaderboard")]
        or [pd.DataFrame()]
    )
    return Report(
        described.get("title", path.stem), blocks, {"leaderboards": together} | tables, failed, True
    )


def read_parts(described: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    """Each part's keys, with those that the file gives for all."""
    shared = {k: v for k, v in described.items() if k not in ("title", "text", "part")}
    parts = described.get("part") or [{}]
    if not isinstance(parts, list) or not all(isinstance(part, dict) for part in parts):
        raise InputError(f"{path}: begin each part with [[part]]")
    parts = [_checked(part, shared, path) for part in parts]
    first = next((part["command"] for part in parts if part["command"] != "audit"), "run")
    if first != "run":
        raise InputError(f"{path}: {first} needs a run before it")
    return parts


def _find(study: PathLike) -> Path:
    if Path(study).suffix:
        return Path(study)
    if study not in study_titles():
        raise unknown("study", str(study), study_titles())
    return STUDIES / f"{study}.toml"


def _checked(part: dict[str, Any], shared: dict[str, Any], path: Path) -> dict[str, Any]:
    command = part.get("command", "run")
    require_known("command in a study", [command], _COMMANDS)
    for key, kind in (("plots", str), ("reported", dict)):
        items = part.get(key, [])
        if not isinstance(items, list) or not all(isinstance(item, kind) for item in items):
            raise InputError(
                f"{path}: {key} must be a list of {'names' if kind is str else 'tables'}"
            )
    known = [*_COMMANDS[command], *_OF_EVERY_PART]
    inherited = {k: v for k, v in check_keys(shared, _COMMANDS["run"]).items() if k in known}
    return beside(path, inherited | check_keys(part, known) | {"command": command})


def _follow(
    command: str, own: dict[str, Any], overrides: dict[str, Any], run: Run | None
) -> Report:
    if command == "audit":
        return audit(**taken_by(audit, own | overrides))
    assert run is not None
    where = {name: value for name, value in overrides.items() if name in (*WHERE, "quiet")}
    if command == "explain":
        return explain(run, **own | where)
    rows = pd.DataFrame(own.get("rows", []))
    model = fit(run, own.get("trial"), **where)
    answers = model.predict(rows)
    table = Table.of(answers, dict.fromkeys(answers.columns[1:], "{:.2f}".format))
    return Report(
        "", [Table.of(rows, dict.fromkeys(rows, "{:g}".format)), table], {"predictions": answers}
    )


def _paragraphs(text: str | None) -> list[Block]:
    return [
        Paragraph(" ".join(part.split())) for part in (text or "").split("\n\n") if part.strip()
    ]


def _with_chosen_plots(report: Report, wanted: list[str], stem: str) -> list[Block]:
    """Of the plots, the first whose name starts with each wanted word."""
    plots = [block for block in report.blocks if isinstance(block, Plot)]
    chosen = [next((plot for plot in plots if plot.name.startswith(word)), None) for word in wanted]
    blocks = [
        Paragraph(b.text) if isinstance(b, Heading) else b
        for b in report.blocks
        if not isinstance(b, Plot)
    ]
    return [
        *blocks,
        *(
            replace(plot, name=f"{stem}-{word}")
            for word, plot in zip(wanted, chosen, strict=True)
            if plot
        ),
    ]


def _beside_reported(claims: list[dict[str, Any]], scores: pd.DataFrame) -> pd.DataFrame:
    """Each claim names a `column` and its `value`; its other keys pick the row."""
    rows = []
    for claim in claims:
        picks = {k: v for k, v in claim.items() if k not in ("what", "column", "value")}
        require_known("column in `reported`", [claim.get("column", ""), *picks], scores.columns)
        found = scores[(scores[list(picks)] == pd.Series(picks)).all(axis=1)][claim["column"]]
        here, value = (
            found.iloc[0] if len(found) else float("nan"),
            float(claim.get("value", "nan")),
        )
        rows.append((claim.get("what", claim["column"]), value, here, here - value))
    return pd.DataFrame(rows, columns=["commonly reported", "there", "here", "difference"])
