"""Turning what a flag, a TOML file or a Python call gives into one checked value."""

import ast
import csv
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, field, fields
from numbers import Integral, Real
from typing import Any, Self

from wineeval.errors import InputError, require_known, unknown

Parser = Callable[[Any], Any]
# Rows of a matrix; {"miss": cost, "false_alarm": cost}; or {true class: {label: cost}}.
type Costs = list[list[float]] | dict[str, Any]

_MISTAKES = ("miss", "false_alarm")


def option(default: Any, parse: Parser, metavar: str, about: str) -> Any:
    """A dataclass field that is also a flag and a TOML key."""
    metadata = {"parse": parse, "metavar": metavar, "about": about}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def parsed(name: str, parse: Parser, value: Any) -> Any:
    """`parse(value)`, with the option's name in any error."""
    try:
        return parse(value)
    except InputError as error:
        raise InputError(f"{flag(name)}: {error}") from None


class Options:
    """Base of frozen dataclasses of `option` fields: parses each value on construction.

    None stands for the default. `given` names the options that `take` was handed.
    """

    __dataclass_fields__: Any
    given: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        for spec in fields(self):  # type: ignore[arg-type]
            value = getattr(self, spec.name)
            if value is not None:
                value = parsed(spec.name, spec.metadata["parse"], value)
            else:
                value = {} if spec.default is MISSING else spec.default
            object.__setattr__(self, spec.name, value)

    @classmethod
    def names(cls) -> list[str]:
        return list(cls.__dataclass_fields__)

    @classmethod
    def take(cls, given: Mapping[str, Any]) -> Self:
        """Build from the keys that are this class's own."""
        own = {k: v for k, v in given.items() if k in cls.names() and v is not None}
        options = cls(**own)
        object.__setattr__(options, "given", frozenset(own))
        return options

    def chosen(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.given}


def text(value: Any) -> str:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if getattr(value, "shape", None) == ():  # a NumPy scalar
        value = value.item()
    if not isinstance(value, str | Real):
        raise InputError(f"expected a name, got a {type(value).__name__}")
    return str(value)


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"expected true or false, got {value!r}")
    return value


def names(value: Any) -> tuple[str, ...]:
    """A list, or one comma-separated string in which quotes protect commas."""
    if isinstance(value, str):
        value = next(
            csv.reader([value.replace("\r", " ").replace("\n", " ")], skipinitialspace=True), []
        )
    elif isinstance(value, set | frozenset):
        value = sorted(value, key=text)
    elif isinstance(value, Mapping | bytes) or not isinstance(value, Iterable):
        value = [value]
    return tuple(dict.fromkeys(name for item in value if (name := text(item).strip())))


def some_names(value: Any) -> tuple[str, ...]:
    if not (found := names(value)):
        raise InputError("name at least one")
    return found


def choice(*allowed: str) -> Parser:
    def parse(value: Any) -> str:
        if not isinstance(value, str) or value not in allowed:
            raise unknown("value", str(value), allowed)
        return value

    return parse


def whole(least: int, most: int = 2**63 - 1) -> Parser:
    def parse(value: Any) -> int:
        digits = isinstance(value, str) and value.strip().removeprefix("-").isdecimal()
        if not digits and (isinstance(value, bool) or not isinstance(value, Integral)):
            raise InputError(f"expected a whole number, got {value!r}")
        if not least <= int(value) <= most:
            bound = f"at least {least}" if int(value) < least else f"at most {most:,}"
            raise InputError(f"must be {bound}, got {value}")
        return int(value)

    return parse


def number(above: float = -math.inf, below: float = math.inf) -> Parser:
    def parse(value: Any) -> float:
        try:
            found = float(str(value) if isinstance(value, bool) else value)
        except TypeError, ValueError, OverflowError:
            raise InputError(f"expected a number, got {value!r}") from None
        if not above < found < below:
            limits = [f"above {above:g}"] * (above > -math.inf)
            limits += [f"below {below:g}"] * (below < math.inf)
            raise InputError(f"must be {' and '.join(limits) or 'finite'}, got {value}")
        return found

    return parse


def edges(value: Any) -> tuple[float, ...]:
    found = tuple(number()(name) for name in names(value))
    if list(found) != sorted(set(found)):
        raise InputError(f"the edges must rise, got {value}")
    return found


def costs(value: Any) -> Costs:
    """From miss=5,false_alarm=1, from rows such as 0,1;5,0, from JSON, or from Python's own."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        value = _literal(value.strip())
    elif isinstance(value, str) and "=" in value:
        value = dict(pair.partition("=")[::2] for pair in names(value))
    elif isinstance(value, str):
        value = [row.split(",") for row in value.split(";") if row.strip()]
    elif hasattr(value, "to_dict"):  # a DataFrame, whose index holds the true classes
        value = value.T.to_dict()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        if all(isinstance(row, Mapping) for row in value.values()):
            return {
                text(true): {text(label): number()(cost) for label, cost in row.items()}
                for true, row in value.items()
            }
        pair = check_keys({text(k).strip(): v for k, v in value.items()}, _MISTAKES, "mistake")
        return {name: number(0)(pair.get(name, 1)) for name in _MISTAKES}
    if not isinstance(value, list | tuple) or not all(
        isinstance(row, list | tuple) and len(row) == len(value) for row in value
    ):
        raise InputError("expected miss=5,false_alarm=1, or a square matrix such as 0,1;5,0")
    return [[number()(cost) for cost in row] for row in value]


def parameters(value: Any) -> dict[str, dict[str, Any]]:
    """{model: {parameter: value}} from that, from {"model.parameter": value} or from flags."""
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        items = value if isinstance(value, list | tuple) else [value]
        pairs = [_assignment(item) for item in items]
    nested: dict[str, dict[str, Any]] = {}
    for key, setting in pairs:
        if not isinstance(key, str) or not key or key != key.strip("."):
            raise InputError(f"expected MODEL.PARAMETER=VALUE, got {key!r}")
        if isinstance(setting, Mapping) and not _names_a_parameter(key):
            nested.setdefault(key, {}).update(setting)
        elif _names_a_parameter(key):
            label, _, name = key.rpartition(".")
            nested.setdefault(label, {})[name] = setting
        else:
            raise InputError(f"expected MODEL.PARAMETER=VALUE, got {key!r}")
    try:
        # What is run must be what is stored, so values take their JSON form now.
        return json.loads(json.dumps(nested, default=_plain, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"values must be finite numbers, text, lists or tables: {error}") from None


def _names_a_parameter(key: str) -> bool:
    return "." in key.rpartition(":")[2]


def _plain(value: Any) -> Any:
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"got a {type(value).__name__}; put it in the estimator instead")


def _assignment(item: Any) -> tuple[str, Any]:
    key, equals, value = str(item).partition("=")
    if not equals:
        raise InputError(f"expected MODEL.PARAMETER=VALUE, got {item!r}")
    return key.strip(), _literal(value.strip())


def _literal(value: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        try:
            return read(value)
        except ValueError, SyntaxError, TypeError:
            continue
    if "," in value or (value.startswith("[") and value.endswith("]")):
        return [_literal(part.strip()) for part in value.strip("[]").split(",") if part.strip()]
    return value


def check_keys(
    given: Mapping[str, Any], known: Iterable[str], what: str = "option"
) -> dict[str, Any]:
    """The options with their keys spelled as in Python; an unknown key is an error."""
    spelled = {key.replace("-", "_"): value for key, value in given.items()}
    require_known(what, spelled, known)
    return spelled
