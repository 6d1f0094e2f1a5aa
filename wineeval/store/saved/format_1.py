"""Format 1 held the libraries' own objects. Those of built-in models become plain forms here."""

from typing import Any

import numpy as np

from wineeval.models.plain.forms import FORMS, plain_form
from wineeval.protocol.prepare import Preparer
from wineeval.protocol.rules import ByPrior, Formula, Rule, Term
from wineeval.protocol.trial_id import TrialId
from wineeval.store.saved.archive import Archive

_OUR_CLASSES = {
    "CutRegressor": "cut",
    "Network": "network",
    "RbfClassifier": "voting",
    "RbfMachine": "machine",
    "Rescaled": "rescaled",
}
_PUBLIC_NAMES = {
    "_gamma": "gamma",
    "_n_support": "n_support_",
    "_probA": "probA_",
    "_probB": "probB_",
}
# xgboost's snapshot is the UBJSON of {"Config": ..., "Model": ...}, and only the model is stable.
_MODEL_KEY = b"L\0\0\0\0\0\0\0\x05Model"


def as_one_fit(described: dict[str, Any]) -> dict[str, Any]:
    """It described its one model at the top, and knew one rule."""
    trial = TrialId("model")
    prior = Rule((Term(trial),), (ByPrior(described["counts"]),))
    formula = Formula(trial, {trial: prior} if described["balance"] == "prior" else {})
    return {"fits": [described | {"trial": trial.parts}], "formula": formula.stored()}


def is_built_in(archive: Archive, described: dict[str, Any]) -> bool:
    """The format did not say. Of the built-in models only the SVM lacks `by_argmax`."""
    module = archive.root["__module__"]
    if described["by_argmax"] or module.startswith("wineeval.models.svm"):
        return True
    if module != "sklearn.svm._classes" or archive.root["__class__"] != "SVC":
        return False
    kernel = archive.value(archive.root["content"]["content"]["kernel"])
    return kernel in ("rbf", "linear", "poly", "sigmoid") and bool(described["preparer"])


def built_in(archive: Archive) -> Any:
    return _converted(archive.value(archive.root))


def preparer(stored: dict[str, Any]) -> Preparer:
    """Its arrays were lists in the JSON. It had no bounds and no target encodings."""
    arrays: dict[str, Any] = {k: np.array(stored[k], float) for k in ("fill", "centre", "scale")}
    arrays |= {k: np.array(stored[k], np.int64) for k in ("plain", "dates", "gappy", "kept")}
    arrays["levels"] = [(index, np.array(codes, np.int64)) for index, codes in stored["levels"]]
    return Preparer(**stored | arrays)


def _converted(old: Any) -> Any:
    if old is None:
        return None
    if name := _OUR_CLASSES.get(type(old).__name__):
        parts = {k: v for k, v in vars(type(old)).items() if not k.startswith("__")}
        if "regressor" in parts:
            parts["regressor"] = _converted(parts["regressor"])
        return FORMS[name](**parts)
    for private, public in _PUBLIC_NAMES.items():
        if hasattr(old, private):
            setattr(old, public, getattr(old, private))
    for tree in (
        each.tree_ for each in getattr(old, "estimators_", [old]) if hasattr(each, "tree_")
    ):
        tree.children_left, tree.children_right = (
            tree.nodes["left_child"],
            tree.nodes["right_child"],
        )
        tree.feature, tree.threshold = tree.nodes["feature"], tree.nodes["threshold"]
        tree.value = tree.values
    if booster := getattr(old, "_Booster", None):
        booster.save_raw = lambda _: booster.handle.partition(_MODEL_KEY)[2][:-1]
        old.get_booster = lambda: booster
    return plain_form(old)
