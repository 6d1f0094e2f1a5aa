"""Importing the models' libraries without the parts that will not be needed."""

import sys
from functools import cache
from pkgutil import resolve_name
from typing import Any

from wineeval import process

_IMPORTERS = ("sklearn.", "sklearn_compat.", "imblearn.")
_SELDOM_USED = (
    *("scipy.stats", "scipy.interpolate", "scipy.integrate"),
    *("sklearn.utils.estimator_checks", "sklearn.utils._test_common.instance_generator"),
)


@cache
def imported(reference: str) -> Any:
    """What "module:name" names. The parts of SciPy that are seldom used and scikit-learn's test
    helpers are slow to import, so they load when something first uses them."""
    mode, chooser = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(_can_wait)
    sys.set_lazy_imports("all")
    # The boosters import scikit-learn wherever they find it, which doubles the time of `predict`.
    if hides := process.command == "predict" and "sklearn" not in sys.modules:
        sys.modules["sklearn"] = None  # type: ignore[assignment]
    try:
        return resolve_name(reference)
    finally:
        if hides:
            del sys.modules["sklearn"]
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(chooser)


def _can_wait(importer: str | None, module: str, names: tuple[str, ...] | None) -> bool:
    wanted = [module, *(f"{module}.{name}" for name in names or ())]
    return (importer or "").startswith(_IMPORTERS) and any(name in _SELDOM_USED for name in wanted)
