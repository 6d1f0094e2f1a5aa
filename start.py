"""Sets up an environment of its own, with the tested versions. An older Python must be able to
read this file, to say that it is too old.

python3 start.py [ARGUMENTS]       python -m bench ARGUMENTS, in .venv
python3 start.py test [ARGUMENTS]  tox ARGUMENTS: lint, types, tests and the quality gate
"""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
CONSTRAINTS = ROOT / "constraints.txt"
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 15):  # noqa: UP036
        sys.exit(f"wineeval needs Python 3.15 or newer, and this is {sys.version.split()[0]}")
    if arguments[:1] == ["install"]:  # tox's install command
        install(sys.executable, arguments[1:])
        return 0
    if arguments[:1] == ["test"]:
        python = environment(ROOT / ".tox" / ".launcher", ["tox"])
        return subprocess.call([python, "-m", "tox", *arguments[1:]], cwd=ROOT)
    python = environment(ROOT / ".venv", ["-e", str(ROOT)])
    if os.name == "posix":  # so that Ctrl-C reaches the run alone
        os.execv(python, [python, "-m", "wineeval", *arguments])
    return subprocess.call([python, "-m", "wineeval", *arguments])


def environment(folder: Path, packages: list[str]) -> str:
    """Its Python. It is made anew whenever Python or the requirements change."""
    python = str(folder / ("Scripts" if os.name == "nt" else "bin") / "python")
    stamp = folder / "installed-from.txt"
    wanted = sys.version + CONSTRAINTS.read_text() + (ROOT / "pyproject.toml").read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"setting up {folder}; this takes a minute or two, once", file=sys.stderr)
        venv.create(folder, clear=True, with_pip=True, symlinks=os.name == "posix")
        install(python, packages)
        stamp.write_text(wanted)
    return python


def install(python: str, packages: list[str]) -> None:
    def pip(*arguments: str, needed: bool = True) -> bool:
        command = [python, "-m", "pip", "install", "--disable-pip-version-check", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode and needed:
            sys.exit(f"{done.stderr}\npip could not install {' '.join(arguments)}")
        return not done.returncode

    # Only the tests need torch. On Linux, PyPI's is a CUDA build of several GB, so it comes last.
    if sys.platform == "linux" and ".[dev]" in packages:
        [pinned] = re.findall(r"^torch==\S+", CONSTRAINTS.read_text(), re.MULTILINE)
        if not pip("--no-deps", f"{pinned}+cpu", needed=False):
            impatient = ("--retries", "1", "--timeout", "10", "--index-url", TORCH_CPU_INDEX)
            if not pip("--no-deps", f"{pinned}+cpu", *impatient, needed=False):
                print("torch's CPU build is out of reach; taking PyPI's", file=sys.stderr)
    pip("--constraint", str(CONSTRAINTS), *packages)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
