"""`check`'s verdict on one table: against its baseline, or against an earlier commit's code."""

from dataclasses import dataclass, replace

from wineeval.analysis.drift import Reseed
from wineeval.analysis.gate import compare_records, with_speeds
from wineeval.analysis.old_code import compare_with_old_code
from wineeval.analysis.slowdown import stored_slowdowns
from wineeval.analysis.verdicts import Comparison
from wineeval.engine.setup import Setup
from wineeval.experiment import Experiment
from wineeval.protocol.trial_id import TrialId
from wineeval.store.record import Record
from wineeval.workflows.against import checked_out
from wineeval.workflows.request import Request


@dataclass(frozen=True)
class Judge:
    """This table is one `among` so many that the check covers."""

    request: Request
    setup: Setup
    before: Record
    after: Record
    reseed: Reseed | None
    among: int

    def by_baseline(self) -> Comparison:
        limits = self.request.gate
        found = compare_records(self.before, self.after, limits, self.reseed, self.among)
        slowdowns = stored_slowdowns(self.before, self.after, limits.max_slowdown)
        return with_speeds(found, self.after, slowdowns, limits.gate == "speed")

    def against(self, commit: str) -> Comparison:
        """A model that the baseline lacks is new, so the commit is not asked for it."""
        request, setup, before, after = self.request, self.setup, self.before, self.after
        limits, known = request.gate, {trial.id.model for trial in before.trials if trial.ok}
        firsts: dict[str, TrialId] = {}
        for trial in after.trials:
            if trial.ok and trial.id.model in known:
                own = [s for s in setup.derivation(trial.id).sources if s.model == trial.id.model]
                firsts |= {source.model: source for source in own if source.model not in firsts}
        with checked_out(commit) as old:
            slowdowns, notes = old.timed(
                setup.experiment, [*firsts.values()], limits.max_slowdown, request.listener
            )
            earlier = old.run(_only(setup, known), request.execution, request.listener)
        earlier = replace(
            earlier, sort=before.sort if before.sort in earlier.metrics else earlier.sort
        )
        found = compare_with_old_code(
            before, earlier, after, old.name, limits, self.reseed, self.among
        )
        return with_speeds(replace(found, notes=found.notes + notes), after, slowdowns, True)

    def with_losses(self, found: Comparison) -> Comparison:
        """And those that replacing the baseline accepts, in every metric."""
        lost = compare_records(self.before, self.after)
        return replace(found, titles=found.titles | lost.titles, accepted=lost.judgements)


def _only(setup: Setup, labels: set[str]) -> Experiment:
    experiment = setup.experiment
    models = tuple(n for n in experiment.models if n.label in labels or n.label not in setup.specs)
    gone = {key for name in experiment.models if name not in models for key in name.keys}
    gone -= {key for label in labels & setup.specs.keys() for key in setup.specs[label].name.keys}
    settings, spaces = (
        {k: v for k, v in each.items() if k not in gone}
        for each in (experiment.set, experiment.space)
    )
    return replace(experiment, models=models or experiment.models, set=settings, space=spaces)
