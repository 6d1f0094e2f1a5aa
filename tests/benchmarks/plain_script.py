"""The yardstick for the whole grid: scikit-learn, imbalanced-learn and torch under joblib."""

import sys

import numpy as np
import pandas as pd
import torch
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_class_weight
from xgboost import XGBClassifier

from tests.benchmarks.stock_loop import fit_stock
from wineeval.models.ann.spec import HIDDEN

BALANCINGS = ("none", "weights", "under", "over", "smote")
SAMPLERS = {"under": RandomUnderSampler, "over": RandomOverSampler, "smote": SMOTE}
MODELS = {
    "tree": DecisionTreeClassifier,
    "forest": RandomForestClassifier,
    "gnb": GaussianNB,
    "svm": SVC,
    "xgboost": lambda: XGBClassifier(n_jobs=1),
}


def read(path):
    table = pd.read_csv(path, sep=";")
    x, y = table.drop(columns="quality").to_numpy(), pd.factorize(table["quality"], sort=True)[0]
    return x, y, list(StratifiedKFold(5, shuffle=True, random_state=0).split(x, y))


def fit_fold(model, balance, x, y, train, test, epochs):
    torch.set_num_threads(1)
    scaler = StandardScaler().fit(x[train])
    rows, labels, new = scaler.transform(x[train]), y[train], scaler.transform(x[test])
    weight = None
    if balance == "weights":
        weight = compute_class_weight("balanced", classes=np.unique(labels), y=labels)
    elif balance in SAMPLERS:
        rows, labels = SAMPLERS[balance](random_state=0).fit_resample(rows, labels)
    if model in HIDDEN:
        network = fit_stock(rows, labels, y.max() + 1, HIDDEN[model], epochs, weight)
        return network(torch.tensor(new, dtype=torch.float32)).argmax(dim=1).numpy()
    weights = None if weight is None else weight[labels]
    return MODELS[model]().fit(rows, labels, sample_weight=weights).predict(new)


def fit_grid(models, x, y, folds, epochs):
    trials = [(model, balance) for model in models for balance in BALANCINGS]
    fits = (delayed(fit_fold)(*trial, x, y, *fold, epochs) for trial in trials for fold in folds)
    answers = iter(Parallel(-1)(fits))
    truth = np.concatenate([y[test] for _, test in folds])
    return {
        trial: f1_score(truth, np.concatenate([next(answers) for _ in folds]), average="macro")
        for trial in trials
    }


if __name__ == "__main__":
    print(fit_grid([*HIDDEN, *MODELS], *read(sys.argv[1]), epochs=100))
