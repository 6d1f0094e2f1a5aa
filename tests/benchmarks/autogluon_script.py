"""AutoGluon's default on one table: TRAIN.csv NEW.csv TARGET METRIC PREDICTIONS.csv."""

import sys
import tempfile

import pandas as pd
from autogluon.tabular import TabularPredictor

train, new, target, metric, out = sys.argv[1:]
kind = {"roc_auc": "binary", "log_loss": "multiclass", "rmse": "regression"}[metric]
with tempfile.TemporaryDirectory() as folder:
    predictor = TabularPredictor(target, kind, metric, f"{folder}/models", verbosity=0)
    predictor.fit(pd.read_csv(train))
    rows = pd.read_csv(new)
    if metric == "rmse":
        answers = predictor.predict(rows).to_frame("prediction")
    else:
        answers = predictor.predict_proba(rows).add_prefix("p_")
answers.to_csv(out, index=False)
