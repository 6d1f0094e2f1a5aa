import numpy as np
import pandas as pd
import pytest

from tests.protocol.tables import noise
from tests.running import evaluate, scores, trials
from wineeval import InputError

QUICK = {"models": "ordinal-forest", "set": {"ordinal-forest.n_estimators": 40}}


def test_it_predicts_each_class_about_as_often_as_it_occurs_and_trains_on_distinct_rows():
    run = evaluate("red", **QUICK)
    predictions = run.predictions()
    shares = [predictions[side].value_counts(normalize=True) for side in ("truth", "prediction")]
    assert (shares[0] - shares[1]).abs().max() < 0.06
    assert sum(trials(run)["ordinal-forest"].fits["rows"]) == 4 * 1359
    assert scores(run, "macro_f1")["ordinal-forest"] > 0.29


def test_text_classes_need_their_order():
    table = noise(np.zeros(200))
    table["y"] = pd.cut(table["x0"], [-9, -0.5, 0.5, 9], labels=["low", "mid", "high"]).astype(str)
    with pytest.raises(InputError, match="--order"):
        evaluate(table, **QUICK)
    assert (
        scores(evaluate(table, order="low,mid,high", **QUICK), "accuracy")["ordinal-forest"] > 0.9
    )
