"""Which of a stored run's trials to go on with, and setting it up again."""

from dataclasses import replace

lazy from sklearn.model_selection import ShuffleSplit

from wineeval.analysis.leaderboard import Board
from wineeval.engine.reuse import require_same_data
from wineeval.engine.setup import Setup, resolve
from wineeval.errors import InputError, require_known, unknown
from wineeval.experiment import Experiment
from wineeval.protocol.trial_id import TrialId
from wineeval.store.record import Record
from wineeval.workflows.request import Request


def choose(board: Board, name: str | None, asked: Experiment) -> TrialId:
    """The one of that name, or of those that `asked` leaves the recommended one or the best."""
    in_order = sorted(board.ranked, key=lambda trial: not board.is_recommended(trial))
    trials, everything = [trial.id for trial in in_order], board.record.trials
    if name is not None:
        trials = [t for t in trials if name in (t.name, f"{t.model}/{t.balance}")]
        if not trials and name not in [t.name for t in everything]:
            raise unknown("trial", name, [t.name for t in everything])
    elif "models" in asked.given:
        labels = [each.label for each in asked.models]
        known = {k: t.id.model for t in everything for k in (t.recipe["model"], t.id.model)}
        require_known("model of this run", labels, known)
        trials = [t for t in trials if t.model in [known[label] for label in labels]]
    for part in ("balance", "prepare"):
        if part in asked.given and (wanted := getattr(asked, part)):
            require_known(
                f"--{part} of this run", wanted, [getattr(t.id, part) for t in everything]
            )
            trials = [t for t in trials if getattr(t, part) in wanted]
    if not trials:
        raise InputError("no such trial of the run has a score")
    return trials[0]


def set_up_again(
    record: Record, request: Request, trials: list[TrialId], same_folds: bool = True
) -> Setup:
    experiment, supplied = request.repeating(record), request.supplied
    if experiment.cv and not same_folds and supplied.cv is None:
        supplied = replace(supplied, cv=ShuffleSplit(1, random_state=0))
    setup = resolve(experiment, supplied, trials.__contains__)
    require_same_data(record, setup, same_folds)
    return setup
