"""How a model is named in `--models`."""

from typing import Any

from wineeval.errors import InputError, require_known
from wineeval.options import some_names

_VARIANTS = ("tune", "subsets", "prepared")


class ModelName(str):
    """`label=model+variant`, which is stored as that text."""

    def __init__(self, text: str) -> None:
        label, equals, rest = (part.strip() for part in text.rpartition("="))
        self.model, *self.variants = (part.strip() for part in rest.split("+"))
        self.label, self.has_own_label = label or rest, bool(equals)
        # Its names in --set: `forest+tune` takes forest's settings too; `big=forest` only its own.
        self.keys = [self.label] if equals else [self.model, self.label]
        require_known("model variant", self.variants, _VARIANTS)
        if not self.model or (equals and (not label or "." in label.rpartition(":")[2])):
            raise InputError(f"expected MODEL or LABEL=MODEL, with no dot in LABEL: {text!r}")


def model_names(value: Any) -> tuple[ModelName, ...]:
    return tuple(map(ModelName, some_names(value)))
