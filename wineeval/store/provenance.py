"""What a result was made with: versions, hardware and commit."""

import platform
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil
from loky import cpu_count

from wineeval.models.origins import Origins
from wineeval.release import __version__

_LIBRARIES = (
    *("numpy", "scipy", "pandas"),
    *("scikit-learn", "imbalanced-learn", "numba", "torch", "xgboost", "lightgbm"),
)
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"}


def provenance(
    jobs: int, origins: Origins | None = None, card: str | None = None
) -> dict[str, Any]:
    """`origins` are those of the user's own models."""
    versions = {"python": platform.python_version(), "wineeval": __version__}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    for module, found in origins.versions.items() if origins else ():
        versions.setdefault(_DISTRIBUTIONS.get(module, module), found)
    hardware = {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": _cpu_name(),
        "cores": cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "jobs": jobs,
    }
    if card:
        hardware["gpu"] = card
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": _commit(),
        "versions": versions,
        "hardware": hardware,
        **({"sources": origins.digests} if origins and origins.digests else {}),
    }


def version_changes(saved: dict[str, str], modules: Iterable[str]) -> str:
    """Of the libraries behind these modules, those that are not at the saved version."""
    changes = []
    for name in sorted(_DISTRIBUTIONS.get(module, module) for module in modules):
        with suppress(PackageNotFoundError):
            was = saved.get(name) or saved.get(f"{name}-cpu")
            if was and name not in ("numpy", "wineeval") and was != version(name):
                changes.append(f"{name} {was} then, {version(name)} now")
    return ", ".join(changes)


def _cpu_name() -> str:
    with suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor()


def _commit() -> str | None:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    try:
        return (
            subprocess.run(command, capture_output=True, text=True, timeout=5).stdout.strip()
            or None
        )
    except OSError, subprocess.TimeoutExpired:
        return None
