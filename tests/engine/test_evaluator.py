import os
from dataclasses import replace

import numpy as np

from tests.protocol.tables import noise
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.listener import Listener
from wineeval.engine.setup import Supplied, resolve
from wineeval.experiment import FRAME, Execution, Experiment


def test_one_worker_serves_other_folds_and_tables_and_remembers_nothing_of_the_last():
    red = resolve(Experiment(models="gnb", balance="smote"), Supplied())
    halved = replace(red, folds=[replace(fold, train=fold.train[::2]) for fold in red.folds])
    experiment = Experiment(data=FRAME, target="y", models="gnb", balance="smote")
    other = resolve(experiment, Supplied({"data": noise(np.arange(90) % 3 == 0)}))

    def results(*setups):
        with Evaluator(Execution(jobs=1), Listener()) as evaluator:
            runs = (evaluator.run(s, s.trials, probe=lambda *_: os.getpid()) for s in setups)
            return [result for run in runs for result in run]

    shared = results(red, halved, other)
    assert len({pid for result in shared for pid in result.probed}) == 1
    alone = [results(setup)[0].trial.digest for setup in (red, halved, other)]
    assert [result.trial.digest for result in shared] == alone
    assert len(set(alone)) == 3
