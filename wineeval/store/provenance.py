"""What a result was made with: versions, hardware and commit."""

import platform
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import psutil
from loky import cpu_count

_LIBRARIES = (
    *("wineeval", "numpy", "scipy", "pandas"),
    *("scikit-learn", "imbalanced-learn", "torch", "xgboost"),
)


def provenance(jobs: int, modules: Iterable[str] = ()) -> dict[str, Any]:
    """`modules` are those that outside models come from."""
    versions = {"python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    for module in {name.partition(".")[0] for name in modules} - {"sklearn", "imblearn"}:
        if found := getattr(sys.modules.get(module), "__version__", None):
            versions.setdefault(module, str(found))
    hardware = {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": _cpu_name(),
        "cores": cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "jobs": jobs,
    }
    if (torch := sys.modules.get("torch")) and torch.version.cuda and torch.cuda.is_initialized():
        hardware["gpu"] = torch.cuda.get_device_name()
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": _commit(),
        "versions": versions,
        "hardware": hardware,
    }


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
