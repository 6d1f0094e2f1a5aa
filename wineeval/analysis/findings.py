"""What a leaderboard says, in plain words."""

from collections import defaultdict

from wineeval.analysis.leaderboard import Board
from wineeval.store.record import Record
from wineeval.store.trial import Trial
from wineeval.wording import counted, figure, listed

# Lines that begin so depend on timings, and differ from run to run.
TIMED_LINES = ("Cheapest", "Timed on")


def findings(board: Board) -> list[str]:
    title = board.record.metrics[board.record.sort].title
    if not board.ranked:
        return [f"No trial has a {title}.", *board.record.data.decisions]
    best, *tied = [trial for trial in board.ranked if board.is_tied(trial)]
    lead = f"{best.name} leads with {title} {figure(board.value(best))}"
    if tied:
        lead += f", but these data cannot tell it from {counted(len(tied), 'other trial')}"
    elif len(board.ranked) > 1:
        lead += ", clearly ahead of every other trial"
    lines = [
        lead + ".",
        *board.record.data.decisions,
        _cheapest(board, [best, *tied]),
        _against_dummy(board),
    ]
    lines += [_helped(board, "balance", "Balancing"), _helped(board, "prepare", "Preparation")]
    return [line for line in lines if line]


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


def _cheapest(board: Board, tied: list[Trial]) -> str | None:
    # A share of a stack's time says nothing about what the model costs alone.
    timed = [trial for trial in tied if not trial.stacked]
    if len(tied) < 2 or not timed:
        return None
    cheapest = min(timed, key=lambda trial: trial.mean("fit_s"))
    aside = " (stacked networks aside)" if len(timed) < len(tied) else ""
    cost = f"{figure(board.value(cheapest))} at {cheapest.mean('fit_s'):.2g} s a fit"
    return f"Cheapest of those{aside}: {cheapest.name}, {cost}."


def _against_dummy(board: Board) -> str | None:
    dummy = next((trial for trial in board.ranked if trial.is_dummy), None)
    others = [trial for trial in board.ranked if not trial.is_dummy]
    if dummy is None or not others:
        return None
    winners, score = sum(board.beats(trial, dummy) for trial in others), figure(board.value(dummy))
    if not winners:
        return f"Nothing clearly beats the dummy ({score})."
    return f"The dummy ({score}) is clearly beaten by {winners} of {counted(len(others), 'trial')}."


def _helped(board: Board, part: str, subject: str) -> str | None:
    """Pairs each trial with the one that differs from it only in having `none` as that part."""
    other = "prepare" if part == "balance" else "balance"
    trials = [trial for trial in board.ranked if not trial.is_dummy]
    plain = {(t.id.model, getattr(t.id, other)): t for t in trials if getattr(t.id, part) == "none"}
    helped, hurt, pairs = defaultdict(set), defaultdict(set), 0
    for trial in trials:
        base = plain.get((trial.id.model, getattr(trial.id, other)))
        if base is not None and base is not trial:
            pairs += 1
            if board.beats(trial, base):
                helped[getattr(trial.id, part)].add(trial.id.model)
            if board.beats(base, trial):
                hurt[getattr(trial.id, part)].add(trial.id.model)
    if not pairs:
        return None

    def told(effects: dict[str, set[str]]) -> str:
        return "; ".join(f"{name}: {listed(sorted(found), 3)}" for name, found in effects.items())

    good = f"clearly helped ({told(helped)})" if helped else "clearly helped no model"
    return f"{subject} {good}" + (f", and clearly hurt ({told(hurt)})." if hurt else ".")
