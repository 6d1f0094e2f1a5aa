"""The built-in Wine Quality tables."""

from pathlib import Path

import pandas as pd

WINE = {
    "red": "1,599 red wines",
    "white": "4,898 white wines",
    "both": "all 6,497, with a column `type`",
}
QUALITY = "quality"


def load_wine(name: str) -> pd.DataFrame:
    if name == "both":
        parts = [load_wine(colour).assign(type=colour) for colour in ("red", "white")]
        return pd.concat(parts, ignore_index=True).astype({"type": "category"})
    path = Path(__file__).parent / "files" / f"winequality-{name}.csv"
    return pd.read_csv(path, sep=";")
