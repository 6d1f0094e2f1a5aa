"""The report on one stored run, or on several."""

from collections import defaultdict

from wineeval.analysis.findings import answer, comparisons, protocol
from wineeval.analysis.leaderboard import Board, with_decisions
from wineeval.experiment import View
from wineeval.report.blocks import Block, Details, Heading, Lead, Notes, Paragraph, Table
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
from wineeval.wording import counted, listed

_SCREEN_CHOICES = 15


def run_report(board: Board, view: View, format: str, plots: bool = False) -> Report:
    """The blocks depend on the format: a terminal gets one screen, and a page everything."""
    record, in_terminal = board.record, format == "table"
    is_grid = bool(board.ranked) and len({trial.id.balance for trial in record.trials}) > 1
    trials, frame = board.trials[: view.top], board.frame()
    if in_terminal and not (view.all or view.top):
        trials = _best_of_each_model(trials)
    is_cut = not view.top and len(trials) < len(record.trials)
    columns = list(view.columns) or usual_columns(board, trials, in_terminal)
    table = leaderboard_table(board, trials, columns)
    chosen = choices(trials, len(record.data.test_rows) // record.experiment.repeats)
    decisions = record.data.decisions
    first, *more = answer(board)
    blocks: list[Block] = [Lead(first, more), *map(Paragraph, decisions), table]
    if in_terminal and is_grid and view.all and not view.columns:
        blocks.append(balancing_matrix(board))
    if (
        len(chosen)
        and not view.columns
        and (view.all or format == "html" or len(chosen) <= _SCREEN_CHOICES)
    ):
        blocks.append(Table.of(chosen))
    legend = _legend(trials, columns, record)
    if is_cut or (in_terminal and len(chosen) > _SCREEN_CHOICES and not view.all):
        whole = f"all {len(record.trials):,} trials" + " and what each fold chose" * bool(
            len(chosen)
        )
        legend.append("Each model's best trial is shown. " * is_cut + f"--all shows {whole}.")
    dropped = [trial for trial in record.trials if trial.status == "dropped"]
    if in_terminal and dropped and not view.all:
        told = _trial_notes([trial for trial in record.trials if trial.status != "dropped"])
        told.append(f"The race dropped {counted(len(dropped), 'trial')}; --all says why.")
    else:
        told = _trial_notes(record.trials)
    notes = [*comparisons(board), *told]
    if format == "html":
        blocks.append(Notes([*notes, *legend, protocol(record), _timed_on(record)]))
        blocks += [Heading("Balancing"), balancing_matrix(board)] if is_grid else []
    elif format in ("csv", "json"):
        blocks.append(Notes([first, *more, *notes]))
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
    blocks: list[Block] = [
        Heading("Intervals and cost"),
        intervals_plot(board, top),
        cost_plot(board),
    ]
    if not board.record.has_predictions:
        return blocks
    places = {trial.id: place for place, trial in enumerate(board.ranked, 1)}
    return [
        *blocks,
        Heading("Each model's best trial"),
        *(
            Details(t.name, trial_blocks(board.record, t, places[t.id]), board.is_recommended(t))
            for t in _best_of_each_model(board.ranked[:top])
        ),
    ]


def _best_of_each_model(in_order: list[Trial]) -> list[Trial]:
    bests: dict[str, Trial] = {}
    for trial in in_order:
        bests.setdefault(trial.id.model, trial)
    return list(bests.values())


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
