"""`fit`: a trial refitted on all rows, to predict with."""

from pathlib import Path

from wineeval.analysis.leaderboard import Board, with_metrics
from wineeval.engine.refit import drawn_on, refitted
from wineeval.errors import InputError
from wineeval.models.own import OwnModel
from wineeval.store.saved import outside
from wineeval.workflows.choice import choose, set_up_again
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import (
    ByRow,
    Data,
    Models,
    Names,
    Scoring,
    with_options,
)
from wineeval.workflows.outputs import files_of, require_apart, tables_of
from wineeval.workflows.predict import FittedModel
from wineeval.workflows.request import Request
from wineeval.workflows.stored_run import RunLike, load_run


@with_options
def fit(
    run: RunLike,
    trial: str | None = None,
    *,
    data: Data = None,
    test: Data = None,
    models: Models = None,
    balance: Names | None = None,
    prepare: Names | None = None,
    sort: Scoring | None = None,
    jobs: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    cluster: str | None = None,
    out: PathLike | None = None,
    overwrite: bool | None = None,
    y: ByRow = None,
    config: PathLike | None = None,
    quiet: bool | None = None,
) -> FittedModel:
    """The recommended trial, or `trial` (such as "forest/smote"), refitted on all rows.

    `models` and `balance` narrow the choice. With `out` it is also saved there.
    """
    request = Request.of(locals(), run)
    record = load_run(run)
    inputs = [*files_of(record), *tables_of(request.experiment), config]
    require_apart("--out", [out], inputs)
    if out and Path(out).exists() and not request.execution.overwrite:
        raise InputError(f"{out} exists; choose another --out, or give --overwrite")
    board = Board(with_metrics(record, sort=request.asked.sort, scorers=request.supplied.scorers))
    chosen = choose(board, trial, request.asked)
    setup = set_up_again(board.record, request, drawn_on(record, chosen), same_folds=False)
    for spec in setup.specs.values():
        if out and isinstance(spec.model, OwnModel):  # it refuses before the wait
            outside.dumped(spec.model.build(spec.params, setup.data.target))
    with request.evaluator() as evaluator:
        model = FittedModel(refitted(evaluator, setup, chosen, record.trials), request.supplied)
    if out:
        foreign = model.save(out)
        trust = f"; loading it needs --trust {','.join(foreign)}" if foreign else ""
        request.listener.say(
            f"saved {chosen.name}, fitted on {len(setup.data.y):,} rows, as {out}{trust}"
        )
    return model
