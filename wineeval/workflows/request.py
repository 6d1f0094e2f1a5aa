"""From the keywords of one call, and its TOML file, to typed options."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from wineeval.engine.listener import Listener
from wineeval.engine.setup import Supplied
from wineeval.engine.specs import read_specs
from wineeval.errors import InputError
from wineeval.experiment import WHERE, Execution, Experiment, Gate, View
from wineeval.options import flag
from wineeval.report.console import Console
from wineeval.store.record import Record
from wineeval.workflows.config import read_config
from wineeval.workflows.objects import set_aside
from wineeval.workflows.stored_run import Run
lazy from wineeval.engine.evaluator import Evaluator

_BY_MODEL = ("set", "space")


@dataclass(frozen=True)
class Request:
    """`asked` holds the keywords, and `configured` the TOML file's keys."""

    asked: Experiment
    configured: Experiment
    execution: Execution
    gate: Gate
    view: View
    supplied: Supplied
    listener: Listener

    @classmethod
    def of(cls, keywords: Mapping[str, Any], run: object = None, is_run: bool = False) -> Request:
        """What a `run` remembers stands in for the objects that are not given. A TOML file's
        folders are those of its own run, which other commands must not touch."""
        given = {
            k: v.path if isinstance(v, Run) else v for k, v in keywords.items() if v is not None
        }
        config = read_config(given["config"]) if "config" in given else {}
        new = set_aside(given)
        asked, configured = Experiment.take(given), Experiment.take(config)
        old = run.supplied if isinstance(run, Run) else Supplied()
        kept = {name: frame for name, frame in old.frames.items() if name not in config | given}
        named = {name.model for name in (*asked.models, *configured.models)}
        return cls(
            asked,
            configured,
            Execution.take({k: v for k, v in config.items() if is_run or k in WHERE} | given),
            Gate.take(given),
            View.take(given),
            Supplied(
                kept | new.frames,
                old.models | new.models,
                old.named | named,
                {**old.scorers, **new.scorers},
                new.cv or old.cv,
            ),
            Listener() if given.get("quiet") else Console(),
        )

    @property
    def experiment(self) -> Experiment:
        return _overlaid(self.configured, self.asked)

    def under(self, shared: Mapping[str, Any], own: Mapping[str, Any]) -> Request:
        """With a suite's keys, and one table's, in place of a TOML file's."""
        first, second = Experiment.take(shared), Experiment.take(own)
        configured = _overlaid(_overlaid(self.configured, first), second)
        named = self.supplied.named | {name.model for name in configured.models}
        return replace(self, configured=configured, supplied=replace(self.supplied, named=named))

    def evaluator(self) -> Evaluator:
        return Evaluator(self.execution, self.listener)

    def adding_to(self, record: Record) -> Experiment:
        """The stored experiment, with the named models and balancings added to its own."""
        return _widened(record.experiment, self.experiment, record)

    def replacing(self, record: Record) -> Experiment:
        """The stored experiment under the TOML file's keys, widened by the keywords."""
        stored = asdict(record.experiment)
        if "models" in self.configured.given:
            specs = read_specs(Experiment(models=self.configured.models))
            kept = {key for spec in specs.values() for key in (spec.name.label, spec.name.model)}
            stored |= {k: {m: v for m, v in stored[k].items() if m in kept} for k in _BY_MODEL}
        return _widened(Experiment.take(stored | self.configured.chosen()), self.asked, record)

    def repeating(self, record: Record) -> Experiment:
        """The stored experiment as it is, but for where its tables and outside models now are."""
        now, stored = self.experiment, record.experiment
        sources = {name.label: name for name in now.models if name.has_own_label}
        models = tuple(sources.get(name.label, name) for name in stored.models)
        moved = {name: getattr(now, name) for name in now.given & {"data", "test"}}
        return replace(stored, models=models, **moved)

    def require_unchanged(self, record: Record) -> None:
        wanted, stored = asdict(self.adding_to(record)), asdict(record.experiment)
        for name in stored.keys() - {"data", "test", "race", "time_limit"}:
            if wanted[name] != stored[name]:
                raise InputError(
                    f"--resume cannot change {flag(name)}; --extend adds to a finished run"
                )


def _overlaid(first: Experiment, second: Experiment) -> Experiment:
    return Experiment.take(first.chosen() | second.chosen() | _joined_settings(first, second))


def _joined_settings(first: Experiment, second: Experiment) -> dict[str, Any]:
    pairs = {name: (getattr(first, name), getattr(second, name)) for name in _BY_MODEL}
    return {
        name: {label: old.get(label, {}) | new.get(label, {}) for label in old | new}
        for name, (old, new) in pairs.items()
    }


def _widened(stored: Experiment, more: Experiment, record: Record) -> Experiment:
    new = asdict(stored) | more.chosen() | _joined_settings(stored, more)
    if "models" in more.given:
        new["models"] = list({name.label: name for name in (*stored.models, *more.models)}.values())
    for name in more.given & {"prepare", "metrics", "balance"}:
        had = getattr(stored, name) or [t.id.balance for t in record.trials if name == "balance"]
        added = [item for item in getattr(more, name) if item not in had]
        new[name] = [*had, *added] if added else getattr(stored, name)
    return Experiment.take(new)
