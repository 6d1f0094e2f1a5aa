"""The types of the public functions' keywords, and their part of each docstring."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import wraps
from typing import Any

from wineeval.errors import InputError, unknown
from wineeval.experiment import Execution, Experiment, Gate, Sweep, View

# A list, or one comma-separated string.
type Names = str | Sequence[str]
# A name or a path; a pandas, Polars or Arrow table; or an array of rows and columns.
type Data = Any
# A column's name, or a value for each row.
type ByRow = Any
# Names and estimators: one, a list, or {label: either}.
type Models = Any
# A name or a scikit-learn scorer; and one, a list, or {name: scorer}.
type Scoring = str | Callable[..., float]
type Scorings = Scoring | Sequence[Scoring] | Mapping[str, Scoring]
# As the flag; {"miss": 5, "false_alarm": 1}; or a matrix, a row for each true class.
type CostsLike = Any

_ABOUT = {
    spec.name: spec.metadata["about"]
    for options in (Experiment, Execution, Gate, Sweep, View)
    for spec in fields(options)
} | {
    "y": "the target's value for each row, in place of `target`",
    "depth": "levels of the tree to show",
    "config": "a TOML file of options; keywords win",
    "quiet": "no notes or progress on standard error",
}


class UnknownKeywordError(InputError, TypeError):
    pass


def with_options[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Adds a line to the docstring for each option, from its flag's help, and answers a wrong
    keyword with the nearest right one."""
    known = inspect.signature(function).parameters

    @wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        __tracebackhide__ = True
        for name in keywords.keys() - known:
            if name in _ABOUT:
                raise UnknownKeywordError(f"{function.__name__} has no use for the option {name!r}")
            raise UnknownKeywordError(str(unknown("option", name, known)))
        return function(*arguments, **keywords)

    lines = [f"{name}\n    {_ABOUT[name]}" for name in known if name in _ABOUT]
    checked.__doc__ = "\n".join(
        [inspect.getdoc(function) or "", "", "Parameters", "-" * 10, *lines]
    )
    return checked


def taken_by(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in options.items() if k in inspect.signature(function).parameters}
