"""throughput.json: every timing sample of a `throughput` command."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from wineeval.store.files import reading, to_json, versioned, write_text
from wineeval.store.record import RECORD

FORMAT_VERSION = 1
TIMINGS = "throughput.json"


@dataclass(frozen=True)
class Measurement:
    """Seconds for each sample: to fit the whole stack, and to predict `rows` rows or one."""

    model: str
    device: str
    rows: int
    stack: int
    status: str = "ok"
    note: str = ""
    epochs: float | None = None
    fit_s: list[float] = field(default_factory=list)
    predict_s: list[float] = field(default_factory=list)
    latency_s: list[float] = field(default_factory=list)
    peak_mb: float | None = None
    calibration_s: float | None = None

    @property
    def name(self) -> str:
        stack = f" x {self.stack}" if self.stack > 1 else ""
        return f"{self.model}{stack}, {self.rows:,} rows, {self.device}"


@dataclass(frozen=True)
class Timings:
    data: str
    fingerprint: str
    provenance: dict[str, Any]
    measurements: list[Measurement]


def write_timings(timings: Timings, path: Path) -> None:
    stored = {"format_version": FORMAT_VERSION, **asdict(timings)}
    write_text(path, to_json(stored, open_levels=2))


def holds_timings(path: Path) -> bool:
    if path.is_dir():
        return (path / TIMINGS).exists() and not (path / RECORD).exists()
    with reading(path, "run"), path.open("rb") as file:
        return b'"experiment"' not in (head := file.read(4096)) and b'"fingerprint"' in head


def read_timings(path: Path) -> Timings:
    path = path / TIMINGS if path.is_dir() else path
    with reading(path, "table of timings"):
        stored = versioned(path.read_bytes(), path, FORMAT_VERSION)
        measurements = [Measurement(**each) for each in stored["measurements"]]
        return Timings(stored["data"], stored["fingerprint"], stored["provenance"], measurements)
