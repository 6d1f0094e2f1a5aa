"""Where the code of a user's models comes from, so that a later run can say what changed."""

import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from types import ModuleType
from typing import Any

from wineeval.data.target import Target
from wineeval.model_name import ModelName
from wineeval.models.estimator import EstimatorModel
from wineeval.models.model import Model
from wineeval.models.parts import parameters

_INSTALLED = {"site-packages", "dist-packages"}
_PLAIN = (str, int, float, type(None))


@dataclass(frozen=True)
class Origins:
    """`versions` are of the libraries that the models use, by top-level module. `digests` are of
    each module that is not installed, and of each model's parts and parameters."""

    versions: dict[str, str]
    digests: dict[str, str]

    @classmethod
    def of(cls, models: Mapping[ModelName, Model], target: Target) -> Origins:
        modules, digests = set(), {}
        for name, model in models.items():
            if not (isinstance(model, EstimatorModel) and model.outside):
                continue
            with suppress(Exception), redirect_stdout(sys.stderr):  # its trials will say why
                estimator = model.build({}, target)
                named = {"": estimator, **parameters(estimator)}
                plain = {k: v if isinstance(v, _PLAIN) else type(v) for k, v in named.items()}
                digests[name.label] = _digest(repr(sorted(plain.items())).encode())
                modules |= {_home(value) for value in named.values()}
            modules |= {name.model.partition(":")[0]} if ":" in name.model else set()
        reached = dict(sorted(_reached(modules)))
        digests |= {
            name: _digest(file.read_bytes())
            for name, module in reached.items()
            if (file := _own_file(module))
        }
        tops = {name.partition(".")[0] for name in reached}
        return cls({top: found for top in sorted(tops) if (found := _version(top))}, digests)


def is_installed(file: Path) -> bool:
    return not _INSTALLED.isdisjoint(file.parts)


def _home(value: Any) -> str:
    if inspect.ismodule(value):
        return value.__name__
    is_code = inspect.isclass(value) or inspect.isroutine(value)
    return str(getattr(value if is_code else type(value), "__module__", ""))


def _reached(names: Iterable[str]) -> Iterator[tuple[str, ModuleType]]:
    """These modules, and those that the user's own among them import."""
    waiting, seen = list(names), set()
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or top in sys.stdlib_module_names or top == "wineeval":
            continue
        seen.add(name)
        if module := sys.modules.get(name):
            yield name, module
            waiting += map(_home, vars(module).values()) if _own_file(module) else ()


def _own_file(module: ModuleType) -> Path | None:
    file = Path(vars(module).get("__file__") or "")
    return file if file.suffix == ".py" and not is_installed(file) and file.is_file() else None


def _version(top: str) -> str | None:
    if isinstance(found := getattr(sys.modules.get(top), "__version__", None), str):
        return found
    with suppress(PackageNotFoundError):
        return version(top)
    if top in sys.modules and not _own_file(sys.modules[top]):  # asking is slow
        return next(map(version, packages_distributions().get(top, [])), None)
    return None


def _digest(text: bytes) -> str:
    """The same under any system's line ends."""
    return hashlib.sha256(b"\n".join(text.splitlines())).hexdigest()[:16]
