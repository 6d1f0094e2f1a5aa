"""Models from outside the package: registered, from an entry point, or named by module."""

import importlib
import inspect
import re
import sys
from collections.abc import Collection
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

lazy from sklearn.base import clone, is_classifier, is_regressor

from wineeval.data.target import Target
from wineeval.errors import InputError, one_line, unknown
from wineeval.models.model import Model
from wineeval.models.own import OwnModel
from wineeval.models.parts import holds_sampler
from wineeval.models.registry import MODELS

ENTRY_POINTS = "wineeval.models"
# Programs may have registered these names before they were built in, and theirs come first.
_NOT_RESERVED = ("lightgbm", "knn", "blend")
_registered: dict[str, Model] = {}


@dataclass(frozen=True)
class Unavailable(Model):
    """A model whose own code fails to load. Its trials fail, and the others run."""

    def check(self, params: dict[str, Any], target: Target) -> None:
        return


def register(
    name: str, model: Any, *, space: dict[str, list[Any]] | None = None, raw: bool | None = None
) -> None:
    """Make `model` available by `name`, in this process.

    `model` is a scikit-learn-compatible estimator, or a class or function that returns one.
    `space` gives the values that tuning tries. It is handed your own table, unless `raw` is
    False: then it gets the prepared matrix, as `name+prepared` does.
    Raises InputError if the name is a built-in model's or `model` is no estimator.
    """
    if name in {*MODELS, "default"} - {*_NOT_RESERVED} or not re.fullmatch(r"[^,=+:.]+", name):
        raise InputError(f"{name!r} cannot name a model: use a new name without , = + : or .")
    _registered[name] = adapt(name, model, space, raw)


def built_in(own: Collection[str]) -> dict[str, Model]:
    """Those whose names are neither registered nor among the labels of the caller's `own`."""
    taken = {*_registered, *(label.removesuffix("+prepared") for label in own)}
    return {name: model for name, model in MODELS.items() if name not in taken}


def known_names() -> list[str]:
    return list(dict.fromkeys([*MODELS, *_registered, *entry_points(group=ENTRY_POINTS).names]))


def find_model(name: str) -> Model:
    """By registry name, or by `package.module:factory`, which imports that module."""
    if found := _registered.get(name) or MODELS.get(name):
        return found
    if ":" in name:
        return _imported(name)
    for point in entry_points(group=ENTRY_POINTS, name=name):
        return _imported(point.value)
    raise unknown("model", name, known_names())


def adapt(
    name: str, model: Any, space: dict[str, list[Any]] | None = None, raw: bool | None = None
) -> Model:
    is_instance = hasattr(model, "fit") and not inspect.isclass(model)
    if not is_instance and not callable(model):
        raise InputError(f"{name} is a {type(model).__name__}, not an estimator or its factory")
    factory = partial(clone, model, safe=False) if is_instance else model
    try:
        with redirect_stdout(sys.stderr):
            example = factory()
    except Exception as error:
        return Unavailable(one_line(error))
    # A stack has `predict` only once it is fitted, but its class has.
    if not all(hasattr(example, m) or hasattr(type(example), m) for m in ("fit", "predict")):
        raise InputError(f"{name} gives a {type(example).__name__}, which lacks fit or predict")
    if is_instance:  # what it has learned need not travel to the workers
        factory = partial(clone, example, safe=False)
    try:
        classifies, regresses = not is_regressor(example), not is_classifier(example)
    except AttributeError:  # it has no tags, so the task decides
        classifies = regresses = True
    takes_table = getattr(example, "takes_dataframe", None) if raw is None else raw
    return OwnModel(
        f"{type(example).__module__}.{type(example).__name__}",
        space=space or {},
        outside=True,
        classifier=partial(_fresh, factory) if classifies else None,
        regressor=partial(_fresh, factory) if regresses else None,
        by_argmax=False,
        input="scaled" if takes_table is False else "raw",
        has_sampler=holds_sampler(example),
    )


def make_cwd_importable() -> None:
    """As `python -m` does, and the installed command does not."""
    if "" not in sys.path and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()


def _fresh(factory: Any) -> Any:
    """A factory may hand out one object again and again, and what it learned would leak."""
    return clone(factory(), safe=False)


def _imported(reference: str) -> Model:
    module, _, attribute = reference.partition(":")
    if module.endswith(".py"):
        module = ".".join(Path(module).with_suffix("").parts)
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", f"{module}:{attribute}"):
        raise InputError(f"expected package.module:factory, got {reference!r}")
    make_cwd_importable()
    try:
        with redirect_stdout(sys.stderr):  # standard output holds the table alone
            loaded = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        return Unavailable(one_line(error))
    try:
        model = resolve_name(f"{module}:{attribute}")
    except AttributeError:
        public = [name for name in dir(loaded) if not name.startswith("_")]
        raise unknown(f"name in {module}", attribute, public) from None
    return adapt(reference, model)
