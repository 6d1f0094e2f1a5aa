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

from wineeval.engine.entries import read_entries
from wineeval.engine.fitting import Context
from wineeval.engine.plan import Supplied, load_data, make_plan, names_in, obstacle
from wineeval.errors import InputError, one_line
from wineeval.experiment import Experiment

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
    experiment, (label, prepare, balance) = Experiment.take(request["experiment"]), request["key"]
    supplied = Supplied(named=names_in(experiment.models))  # `check` has let these through
    data, folds = load_data(experiment, supplied)
    context = Context(make_plan(experiment, supplied, data, folds, [label]))
    key = (label, prepare, balance)
    if blocked := obstacle(context.plan, key):
        raise InputError(blocked[1])
    context.warm_up([key])
    model, task = context.plan.contenders[label].model, context.task(key, folds[0])

    def work() -> None:
        for _, fitted in model.fit([task], "cpu", lambda share: None):
            fitted.predictor.predict(data.x[folds[0].test], data.schema)

    source = next(entry.model for entry in read_entries(experiment) if entry.label == label)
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
