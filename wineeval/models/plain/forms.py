"""The plain form of each built-in model's fitted estimator."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from wineeval.models.ann.network import Network
from wineeval.models.plain.booster import Boosted
from wineeval.models.plain.formulas import Constant, Gaussians, Linear
from wineeval.models.plain.kernels import Machine, Platt, Rescaled, Voting
from wineeval.models.plain.light_booster import LightBoosted
from wineeval.models.plain.neighbours import Neighbours
from wineeval.models.plain.trees import CutRegressor, Trees

# Saved files hold these names and their classes' fields, so a change needs a migration.
FORMS: frozendict[str, type] = frozendict(
    boosted=Boosted,
    constant=Constant,
    cut=CutRegressor,
    gaussians=Gaussians,
    light_boosted=LightBoosted,
    linear=Linear,
    machine=Machine,
    neighbours=Neighbours,
    network=Network,
    platt=Platt,
    rescaled=Rescaled,
    trees=Trees,
    voting=Voting,
)


def is_plain(estimator: Any) -> bool:
    return estimator is None or type(estimator) in FORMS.values()


def plain_form(estimator: Any) -> Any:
    """It reads public attributes only, so anything of that class's name that has them will do."""
    if isinstance(estimator, CutRegressor | Rescaled):
        return replace(estimator, regressor=plain_form(estimator.regressor))
    return estimator if is_plain(estimator) else _CONVERTERS[type(estimator).__name__](estimator)


def _dummy(dummy: Any) -> Constant:
    prior = dummy.class_prior_
    if dummy.strategy in ("prior", "stratified"):
        return Constant(prior, dummy.random_state if dummy.strategy == "stratified" else None)
    if dummy.strategy == "uniform":
        return Constant(np.full(len(prior), 1 / len(prior)))
    named = dummy.constant if dummy.strategy == "constant" else dummy.classes_[prior.argmax()]
    return Constant(1.0 * (dummy.classes_ == named))


def _linear(model: Any) -> Linear:
    slopes = np.atleast_2d(model.coef_)
    return Linear(slopes, np.zeros(len(slopes)) + model.intercept_)


def _machine(svm: Any) -> Machine:
    parts = (svm.support_vectors_, float(svm.gamma), svm.dual_coef_, svm.intercept_)
    shape = {"kernel": svm.kernel, "degree": svm.degree, "coef0": svm.coef0}
    if not hasattr(svm, "classes_"):
        return Machine(*parts, **shape)
    shape |= {"counts": svm.n_support_, "break_ties": svm.break_ties}
    if getattr(svm, "probability", False) is not True:
        return Voting(*parts, **shape)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return Platt(*parts, **shape, slopes=svm.probA_, offsets=svm.probB_)


def _boosted(model: Any) -> Boosted:
    missing = None if model.missing is None or math.isnan(model.missing) else model.missing
    return Boosted(bytes(model.get_booster().save_raw("ubj")), missing)


def _light_boosted(model: Any) -> LightBoosted:
    return LightBoosted(model.booster_.model_to_string().encode())


_CONVERTERS: frozendict[str, Callable[[Any], Any]] = frozendict(
    {
        f"{family}{kind}": Trees.of
        for family in ("DecisionTree", "RandomForest", "ExtraTrees")
        for kind in ("Classifier", "Regressor")
    },
    Grove=Trees.of,
    DummyClassifier=_dummy,
    DummyRegressor=lambda dummy: Constant(dummy.constant_.ravel().astype(float)),
    GaussianNB=lambda model: Gaussians(model.theta_, model.var_, model.class_prior_),
    LGBMClassifier=_light_boosted,
    LGBMRegressor=_light_boosted,
    LinearRegression=_linear,
    LogisticRegression=_linear,
    SVC=_machine,
    SVR=_machine,
    XGBClassifier=_boosted,
    XGBRegressor=_boosted,
)
