"""The one error that users are meant to see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message is one line that names the cause; the command line exits with 2."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a wrong name, with the nearest right one."""
    names = list(known)
    folded = {known_name.casefold(): known_name for known_name in names}
    nearest = get_close_matches(name.casefold(), folded, n=1, cutoff=0.5)
    if nearest:
        return InputError(f"unknown {what} {name!r}; did you mean {folded[nearest[0]]!r}?")
    choices = ", ".join(names[:15]) + (", ..." if len(names) > 15 else "")
    return InputError(f"unknown {what} {name!r}; choose from: {choices or '(none)'}")


def require_known(what: str, names: Iterable[str], known: Iterable[str]) -> None:
    choices = dict.fromkeys(known)
    for name in names:
        if name not in choices:
            raise unknown(what, name, choices)


def one_line(error: BaseException) -> str:
    """Someone else's exception, fit for a table's cell."""
    message = " ".join(str(error).split())
    shown = f"{type(error).__name__}: {message}" if message else type(error).__name__
    return shown if len(shown) <= 300 else shown[:297] + "..."


@contextmanager
def naming(table: str) -> Iterator[None]:
    """Puts a suite's table before what is wrong with it. A lone table has no name."""
    try:
        yield
    except InputError as error:
        if not table:
            raise
        raise InputError(f"table {table}: {error}") from None
