"""What a trial is called."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class TrialId:
    """A labelled model under one preparation and one balancing."""

    model: str
    prepare: str = "none"
    balance: str = "none"

    @property
    def parts(self) -> tuple[str, str, str]:
        return self.model, self.prepare, self.balance

    @property
    def name(self) -> str:
        return "/".join(part for part in self.parts if part != "none")
