"""How large a table may be. The limits stop a mistake, such as the wrong file, early."""

from wineeval.errors import InputError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_UNPACKED_BYTES = 2 * 2**30


def check_bytes(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES / 2**30
        raise InputError(f"the table unpacks to more than the limit of {limit:g} GiB; use a sample")


def check_shape(rows: int, columns: int, cell_bytes: int = 8) -> None:
    for what, count, limit in (("rows", rows, MAX_ROWS), ("columns", columns, MAX_COLUMNS)):
        if count > limit:
            raise InputError(f"the table has {count:,} {what}; the limit is {limit:,}")
    check_bytes(rows * columns * cell_bytes)
