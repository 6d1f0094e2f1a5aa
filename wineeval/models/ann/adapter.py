"""The networks as a registry entry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from wineeval.data.target import Target
from wineeval.errors import require_known
from wineeval.models.ann.spec import Member, Settings
from wineeval.models.ann.trainer import train, warm_up
from wineeval.models.model import Fitted, Model, Params, Progress, Task
from wineeval.models.predictor import Predictor
from wineeval.protocol.training import Sample

FEWEST_VALIDATION_ROWS = 10
# For a card, training sets are gathered up to this size, so that memory ignores their number.
_GATHERED_BYTES = 256 << 20
_USUAL_EPOCHS = 30


@dataclass(frozen=True)
class AnnModel(Model):
    def check(self, params: Params, target: Target) -> None:
        require_known("parameter", params, [field.name for field in fields(Settings)])
        Settings(**self.defaults | params)

    def load(self, target: Target) -> None:
        warm_up("cpu")

    def warm_up(self, device: str) -> None:
        warm_up(device)

    def cost(self, rows: int, columns: int, params: Params) -> float:
        return super().cost(rows, columns, params) * (params.get("epochs") or _USUAL_EPOCHS)

    def fit(
        self, tasks: Sequence[Task], device: str, progress: Progress
    ) -> Iterator[tuple[int, Fitted]]:
        first = 0

        def report(share: float) -> None:
            progress((first + share * len(gathered)) / len(tasks))

        for gathered in self._gather(tasks, 0 if device == "cpu" else _GATHERED_BYTES):
            members = [member for member, _ in gathered]
            for index, trained in train(members, device, on_progress=report):
                member, sample = gathered[index]
                present = np.arange(member.n_classes)
                predictor = Predictor(trained.network, sample.preparer, len(present), present, True)
                notes = [sample.note] if sample.note else []
                if member.settings.epochs is None and not member.stops_early:
                    notes.append(f"no rows to validate on: {trained.epochs} epochs")
                details = {"epochs": trained.epochs, "stack": trained.stack_size}
                fitted = Fitted(predictor, trained.seconds, sample.y, notes, trained.device)
                fitted.details, fitted.history = details, trained.history
                yield first + index, fitted
            first += len(gathered)

    def _gather(self, tasks: Sequence[Task], most: int) -> Iterator[list[tuple[Member, Sample]]]:
        gathered: list[tuple[Member, Sample]] = []
        size = 0
        for task in tasks:
            gathered.append(self._member(task))
            size += gathered[-1][0].x.nbytes
            if size >= most:
                yield gathered
                gathered, size = [], 0
        if gathered:
            yield gathered

    def _member(self, task: Task) -> tuple[Member, Sample]:
        """Validation rows are held out first, so that balancing never touches them."""
        settings, training = Settings(**self.defaults | task.params), task.training
        data, held = training.data, training.rows[:0]
        if settings.epochs is None and settings.validation_share:
            split = training.validation(settings.validation_share)
            if split and len(split[1]) >= FEWEST_VALIDATION_ROWS:
                training, held = split
        sample = training.sample()
        assert sample.preparer is not None
        x, x_valid = sample.x.astype(np.float32), sample.preparer.transform(data.x[held])
        member = Member(
            *(x, sample.y, data.target.n_classes, settings, task.seed, sample.weight),
            *((x_valid, data.y[held]) if len(held) else ()),
        )
        return member, replace(sample, x=member.x)  # so that the float64 rows can go
