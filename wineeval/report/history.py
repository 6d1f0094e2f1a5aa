"""The report of `history`: what changed at which commit, and every score and time."""

from collections import defaultdict
from typing import Any

import pandas as pd

from wineeval.analysis.leaderboard import Board
from wineeval.analysis.timeline import TIME, Step, Timeline
from wineeval.protocol.trial_id import TrialId
from wineeval.report.blocks import (
    Block,
    Cell,
    Details,
    Heading,
    Notes,
    Paragraph,
    Table,
    cell,
    short,
)
from wineeval.report.history_plots import commit_name, model_plot
from wineeval.report.report import Report
from wineeval.wording import counted, figure, listed

_MOST_TRIALS, _MOST_RUNS, _MOST_DATA_CHANGES = 12, 30, 5
_STEP_COLUMNS = "commit subject table change cause trial measure before after until note"


def history_report(timelines: list[Timeline], show_all: bool = False) -> Report:
    blocks: list[Block] = []
    for number, timeline in enumerate(timelines, 1):
        data = timeline.entries[-1].run.data
        several = len(timelines) > 1
        blocks += [Heading(f"{data.name}: {data.target.name}")] if several else []
        blocks += _blocks(timeline, show_all, f"history-{number}" if several else "history")
    rows = pd.DataFrame([row for timeline in timelines for row in _rows(timeline)])
    last = ["fit_s", "predict_s", "time_s", "rows", "step", "note", "subject", "date", "dirty"]
    last += [name for name in ["decisions"] if name in rows]
    steps = [row for timeline in timelines for row in _step_rows(timeline)]
    tables = {
        "history": rows[[*rows.columns.drop(last), *last]],
        "steps": pd.DataFrame(steps, columns=_STEP_COLUMNS.split()),
    }
    names = dict.fromkeys(timeline.entries[-1].run.data.name for timeline in timelines)
    return Report(f"History of {listed(names)}", blocks, tables)


def _blocks(timeline: Timeline, show_all: bool, plot_name: str) -> list[Block]:
    entries, marked = timeline.entries, {step.trial for step in timeline.steps}
    span = f"from {commit_name(entries[0])} to {commit_name(entries[-1])}"
    blocks: list[Block] = [Paragraph(f"{counted(len(entries), 'run')}, {span}.")]
    blocks += _changes(timeline)
    blocks += map(Paragraph, entries[-1].run.data.decisions)
    trials, places = list(timeline.trials), set(range(len(entries)))
    if not show_all and len(trials) > _MOST_TRIALS:
        best = {trial.id.model: trial.id for trial in reversed(Board(entries[-1].run).trials)}
        trials = [key for key in trials if key in {*marked, *best.values()}]
    if not show_all:
        near = {i for step in timeline.steps for i in (step.first - 1, step.first, step.last)}
        places = near | set(range(len(entries))[-_MOST_RUNS:])
    for number, model in enumerate(dict.fromkeys(key.model for key in timeline.trials), 1):
        table = _table(timeline, [key for key in trials if key.model == model], places)
        parts: list[Block] = [model_plot(timeline, model, f"{plot_name}-{number}")]
        is_open = len(timeline.trials) <= _MOST_TRIALS or any(k.model == model for k in marked)
        blocks.append(Details(model, [*parts, *([table] if table.rows else [])], is_open))
    notes = [
        "time: seconds to fit and predict the quickest fold, corrected for the machine's speed."
    ]
    if any(entry.revision.dirty for entry in entries):
        notes.append("A + after a commit marks a run with uncommitted changes.")
    if len(trials) < len(timeline.trials) or len(places) < len(entries):
        notes.append("Some trials or earlier runs without a step are left out (--all).")
    return [*blocks, Notes(notes)]


def _changes(timeline: Timeline) -> list[Block]:
    """One row for each commit and kind of change, with its first trial as the example."""
    groups: dict[tuple[int, bool, str], list[Step]] = defaultdict(list)
    for step in timeline.steps:
        groups[step.first, step.last > step.first, step.change].append(step)
    rows, said = [], list[Block]()
    if len(timeline.data_changes) > _MOST_DATA_CHANGES:
        first, last = (timeline.entries[i].run.data.rows for i in (0, -1))
        sizes = f"from {counted(first, 'row')} to {last:,}"
        said.append(Paragraph(f"The data changed {len(timeline.data_changes)} times, {sizes}."))
    else:
        rows = [(i, "new data", "data", "", str(c)) for i, c in timeline.data_changes.items()]
    for (index, slides, change), steps in groups.items():
        step, trials = steps[0], dict.fromkeys(each.trial.name for each in steps)
        told = f"{step.trial.name}: " * (len(trials) > 1) + _told(timeline, step)
        told += f", by {commit_name(timeline.entries[step.last])}" * slides
        cause = timeline.cause(index, step.last)
        rows.append((index, "slowly " * slides + change, cause, listed(trials, 3), told))
    if not timeline.steps:
        said.append(Paragraph("No score or time has moved by more than chance would explain."))
    cells = []
    for index, change, *rest in sorted(rows, key=lambda row: row[0]):
        entry, is_bad = timeline.entries[index], change.endswith(("worse", "slower", "failed"))
        subject = entry.revision.subject
        subject = subject if len(subject) <= 40 else subject[:37] + "..."
        cells.append(
            [Cell(commit_name(entry)), Cell(subject), Cell(change, bold=is_bad), *map(Cell, rest)]
        )
    headers = ["commit", "subject", "change", "cause", "trials", "what"]
    return [*([Table(headers, cells)] if cells else []), *said]


def _told(timeline: Timeline, step: Step) -> str:
    if step.change == "failed":
        return timeline.trials[step.trial][step.first].note
    if step.measure == TIME:
        return f"{short(step.before)} s -> {short(step.after)} s (x{step.after / step.before:.2f})"
    return f"{timeline.metrics[step.measure].title} {figure(step.before)} -> {figure(step.after)}"


def _marks(timeline: Timeline) -> dict[tuple[TrialId, int], str]:
    found: dict[tuple[TrialId, int], dict[str, None]] = defaultdict(dict)
    for key in timeline.trials:
        for index in timeline.data_changes:
            found[key, index]["new data"] = None
    for step in timeline.steps:
        found[step.trial, step.first]["slowly " * (step.last > step.first) + step.change] = None
    return {place: ", ".join(marks) for place, marks in found.items()}


def _table(timeline: Timeline, trials: list[TrialId], places: set[int]) -> Table:
    marks, rows = _marks(timeline), []
    for key in trials:
        for index, trial in timeline.trials[key].items():
            if index in places:
                scores = [trial.scores.get(name) for name in timeline.metrics]
                rows.append(
                    [
                        Cell(commit_name(timeline.entries[index])),
                        Cell(trial.name),
                        *(cell(score and score.value) for score in scores),
                        cell(timeline.seconds(trial), short),
                        Cell(
                            marks.get((key, index), "" if trial.ok else trial.status),
                            bold=(key, index) in marks,
                        ),
                    ]
                )
    titles = [metric.title for metric in timeline.metrics.values()]
    return Table(["commit", "trial", *titles, "time", "step"], rows)


def _rows(timeline: Timeline) -> list[dict[str, Any]]:
    marks, rows = _marks(timeline), []
    for index, entry in enumerate(timeline.entries):
        run, revision, board = entry.run, entry.revision, Board(entry.run)
        for trial in run.trials:
            row: dict[str, Any] = {"commit": revision.commit, "table": run.data.name}
            row |= {"trial": trial.name, **vars(trial.id), "status": trial.status}
            for name in run.metrics:
                names = name, f"{name}_low", f"{name}_high"
                row |= zip(names, board.interval(trial, name), strict=True)
            row |= {name: trial.mean(name) for name in ("fit_s", "predict_s")}
            row |= {"time_s": timeline.seconds(trial), "rows": run.data.rows}
            row |= {"step": marks.get((trial.id, index), ""), "note": trial.note}
            row |= {"subject": revision.subject, "date": revision.committed or entry.recorded}
            decisions = {"decisions": " ".join(run.data.decisions)} if run.data.decisions else {}
            rows.append(row | {"dirty": revision.dirty} | decisions)
    return rows


def _step_rows(timeline: Timeline) -> list[dict[str, Any]]:
    rows: list[tuple[int, dict[str, Any]]] = []
    for index, change in timeline.data_changes.items():
        sizes = {"measure": "rows", "before": change.before, "after": change.after}
        rows.append((index, {"change": "new data", "cause": "data", "note": str(change)} | sizes))
    for step in timeline.steps:
        row = {name: getattr(step, name) for name in ("change", "measure", "before", "after")}
        row |= {"trial": step.trial.name, "cause": timeline.cause(step.first, step.last)}
        until = timeline.entries[step.last].revision.commit if step.last > step.first else None
        rows.append((step.first, row | {"until": until, "note": _told(timeline, step)}))
    return [
        vars(timeline.entries[index].revision)
        | {"table": timeline.entries[index].run.data.name}
        | row
        for index, row in sorted(rows, key=lambda each: each[0])
    ]
