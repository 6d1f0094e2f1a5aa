"""The leaderboard, the balancing matrix, and several runs side by side."""

import math
from collections.abc import Callable
from dataclasses import replace

from wineeval.analysis.leaderboard import Board
from wineeval.errors import require_known
from wineeval.report.blocks import Cell, Table, cell, short
from wineeval.store.trial import Trial
from wineeval.wording import decimals, figure

_TEXTS = ("model", "prepare", "balance", "status", "device", "note")
PLAIN_COLUMNS = (*_TEXTS, "tied_with_best", "fit_s", "rows_per_s", "samples_per_s", "predict_s")
TIMED_HEADERS = ("fit s", "rows/s", "samples/s", "predict s", "device")


def usual_columns(board: Board, trials: list[Trial], compact: bool) -> list[str]:
    """`compact` leaves out what would not fit 100 characters."""
    record = board.record
    metrics = list(record.metrics)
    if compact:
        asked = (record.sort, *record.experiment.metrics)
        spare = ["mse", "pearson_r"] + ["point_auc"] * ("roc_auc" in metrics)
        metrics = [name for name in metrics if name in asked or name not in spare]
    varied = [
        part
        for part in ("prepare", "balance")
        if any(getattr(t.id, part) != "none" for t in record.trials)
    ]
    status = ["status"] * (not compact and not all(trial.ok for trial in trials))
    return ["model", *varied, *metrics, "tied_with_best", "fit_s", "rows_per_s", "device", *status]


def leaderboard_table(board: Board, trials: list[Trial], names: list[str]) -> Table:
    def timing(seconds: Callable[[Trial], float]) -> Callable[[Trial], Cell]:
        return lambda trial: cell(seconds(trial), lambda v: "~" * trial.stacked + short(v))

    columns: dict[str, tuple[str, Callable[[Trial], Cell]]] = {
        name: (name, lambda trial, name=name: Cell((vars(trial) | vars(trial.id))[name]))  # type: ignore[misc]
        for name in _TEXTS
    }
    columns |= {
        name: (m.title, score_cells(board, name)) for name, m in board.record.metrics.items()
    }
    columns |= {
        "tied_with_best": ("tie", lambda trial: Cell(_tie_mark(board, trial))),
        "fit_s": ("fit s", timing(lambda trial: trial.mean("fit_s"))),
        "rows_per_s": ("rows/s", timing(lambda trial: trial.rows_per_s)),
        "samples_per_s": ("samples/s", timing(lambda trial: trial.samples_per_s)),
        "predict_s": ("predict s", lambda trial: cell(trial.mean("predict_s"), short)),
    }
    require_known("column in --columns", names, columns)
    rows = [[columns[name][1](trial) for name in names] for trial in trials]
    if "status" not in names and board.record.sort in names:
        for row, trial in zip(rows, trials, strict=True):
            if not trial.ok:
                row[names.index(board.record.sort)] = Cell(trial.status)
    return Table([columns[name][0] for name in names], rows)


def score_cells(board: Board, name: str) -> Callable[[Trial], Cell]:
    """`score ±half`, all to one number of places, with the best in bold."""
    sign = board.record.metrics[name].sign
    values = [trial.scores[name].value for trial in board.record.trials if trial.ok]
    best = sign * max((sign * v for v in values if not math.isnan(v)), default=math.nan)
    places = _places(board, name)

    def show(trial: Trial) -> Cell:
        value, low, high = board.interval(trial, name)
        if math.isnan(value):
            return Cell("")
        half = figure(max(value - low, high - value), places)
        text = figure(value, places) + (f" ±{half.removeprefix('0') or 0}" if half else "")
        return Cell(text, value, bold=figure(value, places) == figure(best, places))

    return show


def balancing_matrix(board: Board) -> Table:
    """The sort metric for each model under each balancing; = marks a tie with the best."""
    balances = list(dict.fromkeys(trial.id.balance for trial in board.record.trials))
    rows = {
        replace(t.id, balance="none").name: dict.fromkeys(balances, Cell("")) for t in board.trials
    }
    best, worst = (board.value(board.ranked[place]) for place in (0, -1))
    places = _places(board, board.record.sort)
    for trial in board.trials:
        shown = Cell("" if trial.ok else trial.status)
        if trial.ok and not math.isnan(value := board.value(trial)):
            text = "= " * board.is_tied(trial) + figure(value, places)
            shown = Cell(text, value, value == best, (value - worst) / ((best - worst) or 1))
        rows[replace(trial.id, balance="none").name][trial.id.balance] = shown
    title = board.record.metrics[board.record.sort].title
    return Table([title, *balances], [[Cell(name), *row.values()] for name, row in rows.items()])


def _places(board: Board, name: str) -> int:
    """By a middling score: the best error may be all but zero, and the worst enormous."""
    sizes = sorted(abs(t.scores[name].value) for t in board.ranked if t.scores[name].value >= 0)
    is_share = board.record.metrics[name].highest == 1
    return 3 if is_share or not sizes else decimals(sizes[len(sizes) // 2])


def _tie_mark(board: Board, trial: Trial) -> str:
    return ("best" if trial is board.ranked[0] else "=") if board.is_tied(trial) else ""
