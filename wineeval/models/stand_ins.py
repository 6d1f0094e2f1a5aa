"""Plain stand-ins for what skops cannot store: torch's tensors, skorch's nets and pandas' objects.

Pickle only copies objects here, within this process. Its bytes are never written or read.
"""

import io
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cloudpickle
import pandas as pd
lazy import torch


@dataclass(eq=False)
class StandIn:
    """Saved files hold this class's name, and the kinds in `_MAKERS`."""

    kind: str
    parts: list[Any]


def with_stand_ins(model: Any) -> Any:
    return _copied(model, _stood_in)


def without_stand_ins(model: Any) -> Any:
    return _copied(
        model, lambda part: (_MAKERS[part.kind], (*part.parts,)) if type(part) is StandIn else None
    )


def _copied(model: Any, reduce: Callable[[Any], Any]) -> Any:
    class Copier(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            return reduce(part) or super().reducer_override(part)

    Copier(copy := io.BytesIO()).dump(model)
    return pickle.loads(copy.getvalue())


def _stood_in(part: Any) -> Any:
    def of(kind: str, *parts: Any) -> Any:
        return StandIn, (kind, list(parts))

    if isinstance(part, pd.DataFrame):
        return of("frame", part.columns, part.index, [values for _, values in part.items()])
    if isinstance(part, pd.MultiIndex):
        return of("levels", part.tolist(), list(part.names))
    if isinstance(part, pd.Series | pd.Index):
        index = part.index if isinstance(part, pd.Series) else None
        return of("values", part.to_numpy(), part.dtype, part.name, index)
    if isinstance(part, pd.Interval):
        return of("interval", part.left, part.right, part.closed)
    if isinstance(part, pd.CategoricalDtype):
        return of("categories", part.categories, part.ordered)
    if isinstance(part, pd.api.extensions.ExtensionDtype):
        return of("dtype", str(part))
    if "torch" not in sys.modules:
        return None
    if isinstance(part, torch.Tensor):
        return of("tensor", part.detach().cpu().numpy(), isinstance(part, torch.nn.Parameter))
    if isinstance(part, torch.optim.Optimizer):  # only training needs it
        return of("nothing")
    if isinstance(part, torch.device):
        return of("device")
    if isinstance(part, getattr(sys.modules.get("skorch"), "NeuralNet", ())):
        # Its own state would hold a pickle.
        return of("object", type(part), vars(part) | {"device": "cpu"})
    return None


def _frame(columns: pd.Index, index: pd.Index, values: list[pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)


def _levels(values: list[Any], names: list[Any]) -> pd.MultiIndex:
    return pd.MultiIndex.from_tuples(values, names=names)


def _values(values: Any, dtype: Any, name: Any, index: pd.Index | None) -> Any:
    if index is None:
        return pd.Index(values, dtype, name=name)
    return pd.Series(values, index, dtype, name)


def _tensor(values: Any, is_parameter: bool) -> Any:
    tensor = torch.tensor(values)
    return torch.nn.Parameter(tensor, tensor.is_floating_point()) if is_parameter else tensor


def _device() -> Any:
    return torch.device("cpu")


def _nothing() -> None:
    return None


def _object(kind: type, state: dict[str, Any]) -> Any:
    made: Any = object.__new__(kind)
    vars(made).update(state)
    return made


_MAKERS: frozendict[str, Callable[..., Any]] = frozendict(
    categories=pd.CategoricalDtype,
    device=_device,
    dtype=pd.api.types.pandas_dtype,
    frame=_frame,
    interval=pd.Interval,
    levels=_levels,
    nothing=_nothing,
    object=_object,
    tensor=_tensor,
    values=_values,
)
