"""What a leaderboard says, in plain words."""

from wineeval.analysis.leaderboard import Board
from wineeval.analysis.recommendation import CHEAPER
from wineeval.analysis.uncertainty import paired_with_none
from wineeval.store.record import Record
from wineeval.wording import counted, figure

# Lines that begin so depend on timings, and differ from run to run.
TIMED_LINES = (CHEAPER, "Timed on")


def findings(board: Board) -> list[str]:
    return [*answer(board), *board.record.data.decisions, *comparisons(board)]


def answer(board: Board) -> list[str]:
    if board.recommendation:
        return board.recommendation.lines
    return [f"No trial has a {board.record.metrics[board.record.sort].title}."]


def comparisons(board: Board) -> list[str]:
    lines = [
        _lead(board),
        _helped(board, "balance", "Balancing"),
        _helped(board, "prepare", "Preparation"),
    ]
    return [line for line in lines if line]


def effects(board: Board, part: str) -> dict[str, tuple[float, bool]]:
    """For each balancing or preparation, its gain over `none` averaged over the models, and
    whether that is more than noise."""
    pairs = paired_with_none((t for t in board.ranked if not t.is_dummy and not t.is_blend), part)
    # What is left of a balancing after a race are its lucky trials.
    for trial in board.record.trials:
        if trial.status == "dropped":
            pairs.pop(getattr(trial.id, part), None)
    compared = board.compared
    return {name: compared.gain(found, len(pairs)) for name, found in pairs.items() if compared}


def protocol(record: Record) -> str:
    data, experiment = record.data, record.experiment
    split = {
        "folds": f"{experiment.folds} stratified folds",
        "forward": f"{experiment.folds} folds forward in time",
        "given": f"{counted(len(data.test_rows), 'split')} given as cv",
        "holdout": f"a holdout of {experiment.holdout or 0:.0%}",
        "test": f"a fixed test table of {counted(data.test_rows[0], 'row')}",
    }[data.split]
    parts = [f"{split} x {experiment.repeats} repeats" if experiment.repeats > 1 else split]
    copies = {"group": "grouped", "drop": "dropped", "split": "split across folds"}
    parts += [f"identical rows {copies[data.copies]}"] if data.copies in copies else []
    parts += (
        [f"grouped by {group}"]
        if (group := data.group or experiment.group) not in (None, "none")
        else []
    )
    parts += [f"weighted by {experiment.sample_weight}"] if experiment.sample_weight else []
    parts += [f"{experiment.epochs:,} epochs"] if experiment.epochs else []
    task = f"{data.target.kind} {data.target.name}"
    task += f" ({data.target.n_classes} classes)" if data.target.classes else ""
    size = f"{counted(data.rows, 'row')}, {counted(len(data.features), 'feature')}"
    return f"{data.name}: {size}; {task}; {', '.join(parts)}, seed {experiment.seed}."


def _lead(board: Board) -> str | None:
    if len(board.ranked) < 2:
        return None
    best, title = board.ranked[0], board.record.metrics[board.record.sort].title
    lead = f"{best.name} leads with {title} {figure(board.value(best))}"
    others, tied = len(board.ranked) - 1, sum(map(board.is_tied, board.ranked[1:]))
    if not tied:
        return f"{lead}, clearly ahead of every other trial that has a score."
    return (
        f"{lead}, but these data cannot tell it from {tied:,} of {counted(others, 'other trial')}."
    )


def _helped(board: Board, part: str, subject: str) -> str | None:
    if not (found := effects(board, part)):
        return None
    said = []
    for verb, sign in (("helped", 1), ("hurt", -1)):
        clear = [(sign * gain, name) for name, (gain, is_clear) in found.items() if is_clear]
        told = [f"{name} by {figure(size)}" for size, name in sorted(clear)[::-1] if size > 0]
        said += [f"clearly {verb} ({', '.join(told)})"] * bool(told)
    return f"{subject}, over all models, {' and '.join(said) or 'made no clear difference'}."
