"""The report on one stored run, or on several."""

from collections import defaultdict

from wineeval.analysis.findings import findings, protocol
from wineeval.analysis.leaderboard import Board, with_decisions
from wineeval.experiment import View
from wineeval.report.blocks import Block, Details, Heading, Notes, Paragraph, Table
from wineeval.report.board_plots import cost_plot, intervals_plot
from wineeval.report.board_tables import (
    balancing_matrix,
    leaderboard_table,
    usual_columns,
)
from wineeval.report.report import Report
from wineeval.report.trial_details import choices, trial_blocks
from wineeval.store.record import Record
from wineeval.store.trial import Trial
from wineeval.wording import listed

_SCREEN_ROWS, _LEADERS, _SCREEN_CHOICES = 20, 6, 15


def run_report(board: Board, view: View, format: str, plots: bool = False) -> Report:
    """The blocks depend on the format: a terminal gets one screen, and a page everything."""
    record, in_terminal = board.record, format == "table"
    is_grid = bool(board.ranked) and len({trial.id.balance for trial in record.trials}) > 1
    is_cut = in_terminal and len(record.trials) > _SCREEN_ROWS and not (view.all or view.top)
    top = view.top or (None if not is_cut else _LEADERS if is_grid else _SCREEN_ROWS)
    trials, frame = board.trials[:top], board.frame()
    columns = list(view.columns) or usual_columns(board, trials, in_terminal)
    table = leaderboard_table(board, trials, columns)
    chosen = choices(trials, len(record.data.test_rows) // record.experiment.repeats)
    decisions = record.data.decisions
    blocks: list[Block] = [table, *map(Paragraph, decisions)]
    if is_cut and is_grid:
        blocks.append(balancing_matrix(board))
    if (
        len(chosen)
        and not view.columns
        and (view.all or format == "html" or len(chosen) <= _SCREEN_CHOICES)
    ):
        blocks.append(Table.of(chosen))
    legend = _legend(trials, columns, record)
    if is_cut or (in_terminal and len(chosen) > _SCREEN_CHOICES and not view.all):
        legend.append(
            "--all shows every row" + " and what each fold chose" * bool(len(chosen)) + "."
        )
    notes = [
        *(line for line in findings(board) if line not in decisions),
        *_trial_notes(record.trials),
    ]
    if format == "html":
        blocks = [Notes(notes), *blocks, Notes([*legend, protocol(record), _timed_on(record)])]
        blocks += [Heading("Balancing"), balancing_matrix(board)] if is_grid else []
    elif format in ("csv", "json"):
        blocks.append(Notes(notes))
    elif in_terminal:
        blocks.append(Notes([*legend, *notes]))
    else:
        timed = [_timed_on(record)] * bool({"fit_s", "rows_per_s"} & set(columns))
        blocks.append(Notes([*notes, *legend, protocol(record), *timed]))
    if board.ranked and (plots or format == "html"):
        blocks += _plots(board, view.top)
    if format == "html":
        blocks += [Heading("The data"), Notes(record.data.notes)]
    if view.columns:
        frame = frame[[c for n in columns for c in (n, f"{n}_low", f"{n}_high") if c in frame]]
    frame = with_decisions(frame, decisions)
    failed = any(trial.broke for trial in record.trials)
    title = f"{record.data.name}: {record.data.target.name}"
    return Report(title, blocks, {"leaderboard": frame[: view.top]}, failed)


def _plots(board: Board, top: int | None) -> list[Block]:
    blocks: list[Block] = [Heading("Intervals and cost"), intervals_plot(board), cost_plot(board)]
    if not board.record.has_predictions:
        return blocks
    bests: dict[str, tuple[int, Trial]] = {}
    for place, trial in enumerate(board.ranked[:top], 1):
        bests.setdefault(trial.id.model, (place, trial))
    return [
        *blocks,
        Heading("Each model's best trial"),
        *(
            Details(t.name, trial_blocks(board.record, t, n), is_open=n == 1)
            for n, t in bests.values()
        ),
    ]


def _legend(trials: list[Trial], columns: list[str], record: Record) -> list[str]:
    parts = ["± half a 95% interval"] * bool(record.metrics.keys() & columns)
    parts += ["= cannot be told from the best"] * ("tied_with_best" in columns)
    if any(trial.stacked for trial in trials) and {"fit_s", "rows_per_s"} & set(columns):
        parts.append("~ stacked: a share of the time")
    return [f"Key: {'; '.join(parts)}."] if parts else []


def _trial_notes(trials: list[Trial]) -> list[str]:
    """Each reason or remark once, with the trials that it is about."""
    about = defaultdict(list)
    for trial in trials:
        for note in trial.note.split("; ") if trial.ok else [f"{trial.status}: {trial.note}"]:
            about[note].append(trial)
    about.pop("", None)
    lines = []
    for note, found in about.items():
        models = dict.fromkeys(trial.id.model for trial in found)
        names = listed([t.name for t in found]) if len(found) <= 3 else listed(models, 3)
        lines.append(
            f"{names}: {note}" if len(found) <= 3 else f"{len(found)} trials of {names}: {note}"
        )
    return lines


def _timed_on(record: Record) -> str:
    hardware = record.provenance.get("hardware", {})
    card = f" and {hardware['gpu']}" if "gpu" in hardware else ""
    return f"Timed on {hardware.get('cpu')} ({hardware.get('jobs')} workers){card}, for one fold."
