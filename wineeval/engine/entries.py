"""What the names in `--models` stand for. Nothing here imports a model."""

from dataclasses import dataclass, replace
from typing import Any

from wineeval.errors import InputError, require_known, unknown
from wineeval.experiment import Experiment
from wineeval.models.model import Params
from wineeval.models.registry import MODELS

_VARIANTS = ("tune", "subsets")


@dataclass(frozen=True)
class Entry:
    """A labelled model. `named` is false where it came in through `default`. `space` is the user's
    own, and None where the model is not tuned."""

    label: str
    model: str
    params: Params
    space: dict[str, list[Any]] | None = None
    subsets: bool = False
    named: bool = True

    def recipe(self, experiment: Experiment) -> dict[str, Any]:
        """All that decides its predictions, besides the data and the folds."""
        recipe: dict[str, Any] = {"model": self.model, "params": self.params}
        if self.space is not None:
            recipe["tune"] = [experiment.search, experiment.budget, self.space]
        if self.subsets:
            recipe["subsets"] = experiment.max_subsets
        if self.space is not None or self.subsets:
            recipe["inner"] = [experiment.inner_folds, experiment.sort]
        if experiment.model_seed:
            recipe["model_seed"] = experiment.model_seed
        return recipe


def split_name(text: str) -> tuple[str, str, list[str]]:
    """`label=model+variant` as (label, model, variants)."""
    label, equals, rest = (part.strip() for part in text.rpartition("="))
    model, *variants = (part.strip() for part in rest.split("+"))
    require_known("model variant", variants, _VARIANTS)
    if not model or (equals and (not label or "." in label.rpartition(":")[2])):
        raise InputError(f"--models: expected MODEL or LABEL=MODEL, with no dot in LABEL: {text!r}")
    return label or rest, model, variants


def read_entries(experiment: Experiment) -> list[Entry]:
    entries: dict[str, Entry] = {}
    keys: dict[str, list[str]] = {}
    for text, named in _spelled_out(experiment.models):
        label, model, variants = split_name(text)
        if label in entries and entries[label].named:
            if named:
                raise InputError(f"--models: two models are labelled {label!r}")
            continue
        # `forest+tune` takes forest's settings too; `big=forest` only its own.
        keys[label] = [label] if "=" in text else [model, label]
        stacks = model in MODELS and MODELS[model].stacks
        params = {"epochs": experiment.epochs} if stacks and experiment.epochs else {}
        tuned = experiment.tune or "tune" in variants
        entries[label] = Entry(
            label,
            model,
            params | _gathered(experiment.set, keys[label]),
            _gathered(experiment.space, keys[label]) if tuned else None,
            experiment.subsets or "subsets" in variants,
            named,
        )
    known = dict.fromkeys(key for found in keys.values() for key in found)
    for flag, given in (("--set", experiment.set), ("--space", experiment.space)):
        for key in given.keys() - known:
            if key in MODELS:
                raise InputError(f"{flag} names {key}, which is not among this run's --models")
            raise unknown(f"model in {flag}", key, known)
    for key in experiment.space:
        users = [entry for entry in entries.values() if key in keys[entry.label]]
        if all(entry.space is None for entry in users):  # giving a space asks for tuning
            entries |= {e.label: replace(e, space=experiment.space[key]) for e in users}
    return list(entries.values())


def _spelled_out(models: tuple[str, ...]) -> list[tuple[str, bool]]:
    defaults = [(name, False) for name, model in MODELS.items() if model.is_default]
    return [pair for text in models for pair in (defaults if text == "default" else [(text, True)])]


def _gathered(settings: dict[str, Params], keys: list[str]) -> Params:
    return {name: value for key in keys for name, value in settings.get(key, {}).items()}
