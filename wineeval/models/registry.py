"""The built-in models. A scikit-learn model is one entry here."""

from typing import Any

from wineeval.models.ann.adapter import AnnModel
from wineeval.models.ann.spec import HIDDEN
from wineeval.models.best_subset import BestSubsetModel
from wineeval.models.boosting import XgboostModel
from wineeval.models.estimator import EstimatorModel
from wineeval.models.forest import ForestModel
from wineeval.models.light_boosting import LightgbmModel
from wineeval.models.model import Model
from wineeval.models.naive_bayes import NaiveBayesModel
from wineeval.models.neighbours import NeighboursModel
from wineeval.models.ordinal import OrdinalForestModel
from wineeval.models.svm import SvmModel

_LEAVES = {"min_samples_leaf": [1, 2, 3, 5, 10, 20]}
_FOREST: dict[str, list[Any]] = {
    **_LEAVES,
    "max_features": ["sqrt", 0.5, 1.0],
    "max_depth": [None, 8, 16],
}


def _ann(name: str, pace: float) -> AnnModel:
    return AnnModel(
        f"batch-norm network, {'-'.join(map(str, HIDDEN[name]))}",
        defaults={"hidden": HIDDEN[name]},
        space={
            "learning_rate": [0.0003, 0.001, 0.003, 0.01],
            "weight_decay": [0, 1e-4, 1e-3, 0.01],
        },
        pace=pace,
        growth=1.0,
        cuda=True,
        stacks=True,
    )


MODELS: dict[str, Model] = {
    "dummy": EstimatorModel(
        "the commonest class, or the mean",
        classifier="sklearn.dummy:DummyClassifier",
        regressor="sklearn.dummy:DummyRegressor",
        pace=0.0005,
        balanced=False,
    ),
    "ann2": _ann("ann2", 0.00013),
    "ann4": _ann("ann4", 0.0002),
    "ann7": _ann("ann7", 0.0006),
    "tree": EstimatorModel(
        "decision tree",
        input="unscaled",
        classifier="sklearn.tree:DecisionTreeClassifier",
        regressor="sklearn.tree:DecisionTreeRegressor",
        space={**_LEAVES, "max_depth": [None, 3, 4, 6, 8, 12]},
        pace=0.006,
    ),
    "forest": ForestModel(
        "random forest",
        input="unscaled",
        classifier="sklearn.ensemble:RandomForestClassifier",
        regressor="sklearn.ensemble:RandomForestRegressor",
        space=_FOREST,
        pace=0.16,
    ),
    "extra-trees": ForestModel(
        "extremely randomised trees",
        input="unscaled",
        classifier="sklearn.ensemble:ExtraTreesClassifier",
        regressor="sklearn.ensemble:ExtraTreesRegressor",
        space=_FOREST,
        pace=0.09,
    ),
    "gnb": NaiveBayesModel(
        "Gaussian naive Bayes",
        classifier="sklearn.naive_bayes:GaussianNB",
        space={"var_smoothing": [1e-9, 1e-3, 0.01, 0.1, 0.3, 1.0]},
        pace=0.001,
    ),
    "svm": SvmModel(
        "support vector machine, RBF kernel",
        classifier="sklearn.svm:SVC",
        regressor="sklearn.svm:SVR",
        by_argmax=False,
        space={"C": [0.1, 0.3, 1, 3, 10, 30], "gamma": ["scale", 0.003, 0.01, 0.03, 0.1, 0.3, 1]},
        pace=0.015,
        growth=2.0,
        max_rows=20_000,
    ),
    "logistic": EstimatorModel(
        "logistic regression",
        classifier="sklearn.linear_model:LogisticRegression",
        defaults={"max_iter": 1000},
        space={"C": [0.001, 0.01, 0.1, 1, 10, 100]},
        pace=0.012,
    ),
    "best-subset": BestSubsetModel(
        "a linear model on the best subset of columns",
        classifier="sklearn.linear_model:LogisticRegression",
        regressor="sklearn.linear_model:LinearRegression",
        defaults={"max_iter": 1000},
        pace=0.03,
    ),
    "xgboost": XgboostModel(
        "gradient-boosted trees",
        input="unscaled",
        classifier="xgboost:XGBClassifier",
        regressor="xgboost:XGBRegressor",
        space={
            "max_depth": [2, 4, 6, 8],
            "learning_rate": [0.03, 0.1, 0.3],
            "subsample": [0.6, 0.8, 1.0],
            "min_child_weight": [1, 3, 10],
        },
        pace=0.2,
        growth=0.6,
        cuda=True,
    ),
    "lightgbm": LightgbmModel(
        "small gradient-boosted trees, stopped early",
        input="unscaled",
        classifier="lightgbm:LGBMClassifier",
        regressor="lightgbm:LGBMRegressor",
        defaults={"n_estimators": 2000, "colsample_bytree": 0.7, "extra_trees": False},
        space={
            "num_leaves": [4, 8, 16, 31, 63],
            "min_child_samples": [3, 5, 10, 20, 40],
            "colsample_bytree": [0.5, 0.75, 1.0],
            "extra_trees": [False, True],
        },
        pace=0.05,
        growth=1.0,
    ),
    "blend": Model("a weighted mean of the run's other models", blends=True),
    "knn": NeighboursModel(
        "nearest neighbours",
        classifier="sklearn.neighbors:KNeighborsClassifier",
        regressor="sklearn.neighbors:KNeighborsRegressor",
        defaults={"n_neighbors": 15, "weights": "distance"},
        space={"n_neighbors": [1, 3, 5, 9, 15, 25, 50], "p": [1, 2]},
        pace=0.01,
        growth=1.7,
        is_default=False,
    ),
    "linear": EstimatorModel(
        "least squares on every column",
        regressor="sklearn.linear_model:LinearRegression",
        pace=0.001,
        is_default=False,
    ),
    "ordinal-forest": OrdinalForestModel(
        "extra trees on class ranks, cut at the class shares",
        input="unscaled",
        classifier="sklearn.ensemble:ExtraTreesRegressor",
        defaults={"n_estimators": 300, "min_samples_leaf": 3, "bootstrap": True, "oob_score": True},
        space={**_LEAVES, "max_features": [0.33, 0.5, 1.0]},
        pace=0.4,
        is_default=False,
    ),
}
