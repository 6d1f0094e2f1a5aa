"""What each name in `--models` stands for: a model, its parameters and its search."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from wineeval.data.target import Target
from wineeval.engine.search import Search, make_candidates
from wineeval.errors import InputError, one_line, unknown
from wineeval.experiment import Experiment
from wineeval.model_name import ModelName
from wineeval.models.model import Model, Params
from wineeval.models.outside import Unavailable, built_in
from wineeval.models.registry import MODELS


@dataclass(frozen=True)
class ModelSpec:
    """`named` is false where it came in through `default`. `space` is the user's own, and None
    where the model is not tuned. `model` and `search` are there once it is `loaded`."""

    name: ModelName
    params: Params
    space: dict[str, list[Any]] | None
    subsets: bool
    named: bool
    blends: bool = False
    model: Model = field(default_factory=lambda: Unavailable("it was not loaded"))
    search: Search = field(default_factory=Search)

    def recipe(self, experiment: Experiment) -> dict[str, Any]:
        """All that decides its predictions, besides the data and the folds."""
        recipe: dict[str, Any] = {"model": self.name.model, "params": self.params}
        if self.space is not None:
            recipe["tune"] = [experiment.search, experiment.budget, self.space]
        if self.subsets:
            recipe["subsets"] = experiment.max_subsets
        if self.space is not None or self.subsets:
            recipe["inner"] = [experiment.inner_folds, experiment.sort]
        if "prepared" in self.name.variants:
            recipe["prepared"] = True
        if self.blends:
            recipe["by"] = experiment.sort
        if experiment.model_seed:
            recipe["model_seed"] = experiment.model_seed
        return recipe

    def loaded(self, model: Model, experiment: Experiment, target: Target) -> ModelSpec:
        """With its parameters and its space checked against the model."""
        if "prepared" in self.name.variants:
            model = replace(model, input="scaled")
        spec = replace(self, model=replace(model, max_rows=None) if self.named else model)
        if isinstance(model, Unavailable) or model.unsuited(target, "none"):
            return spec
        space = {}
        if self.space is not None:
            space = self.space or {k: v for k, v in model.space.items() if k not in self.params}
            space = {name: v if isinstance(v, list) else [v] for name, v in space.items()}
            if not space and not experiment.tune:
                raise InputError(f"{self.name.label} has no search space; give one with --space")
        try:
            model.load(target)
        except Exception as error:
            return replace(self, model=Unavailable(one_line(error)))
        try:
            if self.params:
                model.check(self.params, target)
            for name, values in space.items() if self.space else ():
                for value in values:
                    model.check(self.params | {name: value}, target)
            candidates = make_candidates(space, experiment)
        except InputError as error:
            raise InputError(f"{self.name.label}: {error}") from None
        subsets = experiment.max_subsets if self.subsets and self.name.model != "dummy" else 0
        return replace(spec, search=Search(candidates, subsets, experiment.inner_folds))


def read_specs(experiment: Experiment, own: Collection[str] = ()) -> dict[str, ModelSpec]:
    """By label. Nothing is imported. The caller's `own` models may have built-in ones' names."""
    specs: dict[str, ModelSpec] = {}
    ours = built_in(own)
    blends = {name for name, model in ours.items() if model.blends}
    names = experiment.models
    if all(name.model in blends for name in names):
        names = (ModelName("default"), *names)
    for name, named in _spelled_out(names):
        if name.label in specs and specs[name.label].named:
            if named:
                raise InputError(f"--models: two models are labelled {name.label!r}")
            continue
        if "prepared" in name.variants and name.model in ours:
            raise InputError(f"--models {name}: a built-in model's features are prepared already")
        stacks = name.model in ours and ours[name.model].stacks
        params = {"epochs": experiment.epochs} if stacks and experiment.epochs else {}
        if name.model in blends:
            if name.variants or _gathered(experiment.set | experiment.space, name):
                raise InputError(
                    f"{name.label} has no settings or variants; give its models theirs"
                )
            specs[name.label] = ModelSpec(name, {}, None, False, named, True, MODELS[name.model])
            continue
        tuned = experiment.tune or "tune" in name.variants
        specs[name.label] = ModelSpec(
            name,
            params | _gathered(experiment.set, name),
            _gathered(experiment.space, name) if tuned else None,
            experiment.subsets or "subsets" in name.variants,
            named,
        )
    known = dict.fromkeys(key for spec in specs.values() for key in spec.name.keys)
    for flag, given in (("--set", experiment.set), ("--space", experiment.space)):
        for key in given.keys() - known:
            if key in MODELS:
                raise InputError(f"{flag} names {key}, which is not among this run's --models")
            raise unknown(f"model in {flag}", key, known)
    for key, space in experiment.space.items():
        users = {label: spec for label, spec in specs.items() if key in spec.name.keys}
        if all(spec.space is None for spec in users.values()):  # giving a space asks for tuning
            specs |= {label: replace(spec, space=space) for label, spec in users.items()}
    return specs


def _spelled_out(names: tuple[ModelName, ...]) -> list[tuple[ModelName, bool]]:
    defaults = [(ModelName(name), False) for name, model in MODELS.items() if model.is_default]
    return [pair for name in names for pair in (defaults if name == "default" else [(name, True)])]


def _gathered(settings: dict[str, Params], name: ModelName) -> Params:
    return {k: v for key in name.keys for k, v in settings.get(key, {}).items()}
