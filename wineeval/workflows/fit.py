"""`fit`: a trial refitted on all rows, to predict with."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from wineeval.analysis.leaderboard import Board, with_metrics
from wineeval.errors import InputError
from wineeval.models.plain.forms import plain_form
from wineeval.protocol.derived import Rule
from wineeval.store.provenance import provenance
from wineeval.store.saved.model import Saved
from wineeval.workflows.choice import choose, set_up_again
from wineeval.workflows.keywords import CheckOptions
from wineeval.workflows.outputs import files_of, require_apart, tables_of
from wineeval.workflows.predict import FittedModel
from wineeval.workflows.request import RUN_OPTIONS, Request
from wineeval.workflows.stored_run import RunLike, load_run


def fit(run: RunLike, trial: str | None = None, **options: Unpack[CheckOptions]) -> FittedModel:
    """The winner, or `trial` (such as "forest/smote"), refitted on all rows.

    `models` and `balance` narrow the choice. With `out` it is also saved there.
    """
    request = Request.of(options, RUN_OPTIONS, run)
    out = request.execution.out
    record = load_run(run)
    inputs = [*files_of(record), *tables_of(request.experiment), options.get("config")]
    require_apart("--out", [out], inputs)
    if out and Path(out).exists() and not request.execution.overwrite:
        raise InputError(f"{out} exists; choose another --out, or give --overwrite")
    board = Board(with_metrics(record, sort=request.asked.sort))
    chosen = choose(board, trial, request.asked)
    setup = set_up_again(board.record, request, [chosen])
    with request.evaluator() as evaluator:
        data, predictor = setup.data, evaluator.on_all_rows(setup, chosen)
    if not setup.specs[chosen.model].model.outside:
        predictor = replace(predictor, estimator=plain_form(predictor.estimator))
    derivation = setup.derivation(chosen)
    counts = derivation.learn(data, np.arange(len(data.y))).counts
    balance = "none" if derivation.rule is Rule else chosen.balance
    about = {"trial": chosen.name, "data": data.name, "rows": len(data.y), **provenance(1)}
    model = FittedModel(Saved(data.schema, data.target, predictor, balance, counts, about))
    if out:
        foreign = model.save(out)
        trust = f"; loading it needs --trust {','.join(foreign)}" if foreign else ""
        request.listener.say(
            f"saved {chosen.name}, fitted on {len(data.y):,} rows, as {out}{trust}"
        )
    return model
