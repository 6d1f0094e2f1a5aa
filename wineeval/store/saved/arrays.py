"""A model's plain form in a zip: JSON that names a member for each array."""

from dataclasses import fields
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd

from wineeval.data.own_table import OwnColumn
from wineeval.data.schema import Column
from wineeval.models.handover import Handover
from wineeval.models.plain.forms import FORMS
from wineeval.protocol.encoding import Encoding
from wineeval.protocol.prepare import Preparer

_FORMS = FORMS | frozendict(
    preparer=Preparer, encoding=Encoding, handover=Handover, own_column=OwnColumn, column=Column
)
_NAMES = {form: name for name, form in _FORMS.items()}


def packed(value: Any, file: ZipFile, place: str = "estimator") -> Any:
    if type(value) in _NAMES:
        parts = {
            f.name: packed(getattr(value, f.name), file, f"{place}/{f.name}") for f in fields(value)
        }
        return {"form": _NAMES[type(value)], **parts}
    if isinstance(value, list | tuple):
        return [packed(item, file, f"{place}/{index}") for index, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        with file.open(f"{place}.npy", "w", force_zip64=True) as member:
            np.save(member, value, allow_pickle=False)
        return {"array": f"{place}.npy"}
    if isinstance(value, bytes):
        file.writestr(f"{place}.bin", value)
        return {"bytes": f"{place}.bin"}
    if isinstance(value, pd.Interval):  # a category, like the next
        return {"interval": packed([value.left, value.right, value.closed], file)}
    if not isinstance(value, str | int | float | dict | np.generic | None):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def unpacked(stored: Any, file: ZipFile) -> Any:
    match stored:
        case {"form": name, **parts}:
            return _FORMS[name](
                **{str(field): unpacked(part, file) for field, part in parts.items()}
            )
        case {"array": name}:
            return read_array(file, name)
        case {"interval": ends}:
            return pd.Interval(*ends)
        case {"bytes": name}:
            return file.read(name)
        case list():
            return [unpacked(item, file) for item in stored]
    return stored


def read_array(file: ZipFile, name: str) -> Any:
    with file.open(name) as member:
        return np.lib.format.read_array(member, allow_pickle=False)
