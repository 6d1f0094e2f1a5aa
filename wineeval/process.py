"""What holds for a whole process."""

# The command that it was started for. In someone else's program there is none.
command: str | None = None

# These keep every numerical library on one thread; they act when it is loaded.
ONE_THREAD = frozendict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMEXPR_NUM_THREADS",
    ),
    "1",
)
