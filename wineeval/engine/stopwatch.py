"""Times one fit on request, for `check --against`.

It reads and writes JSON lines. {"experiment": ..., "key": ...} picks a trial and warms it up; {}
asks for a sample. Later releases talk to this file as it stands in old commits, so keep to that.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from wineeval.engine.fitting import Context, Work
from wineeval.engine.setup import Supplied, resolve
from wineeval.errors import InputError, one_line
from wineeval.experiment import Experiment
from wineeval.protocol.trial_id import TrialId

_SHORTEST_SAMPLE_S = 0.03


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a model prints must not pass for a reply
    for line in sys.stdin:
        request = json.loads(line)
        reply: dict[str, Any]
        try:
            if request:
                work, file = _prepare(request)
                work()
                reply = {"file": file}
            else:
                reply = {"seconds": _sample(work)}
        except Exception as error:
            reply = {"error": one_line(error)}
        print(json.dumps(reply), file=replies, flush=True)


def _prepare(request: dict[str, Any]) -> tuple[Callable[[], None], str | None]:
    """The first fold's fit and prediction, and the file that an outside model comes from."""
    experiment, trial = Experiment.take(request["experiment"]), TrialId(*request["key"])
    named = frozenset(name.model for name in experiment.models)  # `check` has let these through
    setup = resolve(experiment, Supplied(named=named), lambda each: each.model == trial.model)
    if blocked := setup.obstacle(trial):
        raise InputError(blocked[1])
    context, data, folds = Context(Work(setup)), setup.data, setup.folds
    context.warm_up([trial])
    model, task = setup.specs[trial.model].model, context.task(trial, folds[0])

    def work() -> None:
        for _, fitted in model.fit([task], "cpu", lambda share: None):
            fitted.predictor.predict_rows(data, folds[0].test)

    source = setup.specs[trial.model].name.model
    module = sys.modules.get(source.partition(":")[0]) if model.outside else None
    return work, getattr(module, "__file__", None)


def _sample(work: Callable[[], None]) -> float:
    started, rounds = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < _SHORTEST_SAMPLE_S or not rounds:
        work()
        rounds += 1
    return elapsed / rounds


if __name__ == "__main__":
    main()
