"""From a question to a dataset whose scores no known leak flatters. docs/leaks.md has the rules.

Each module finds one kind of suspect cheaply, and `protocol.probe` says whether it matters.
"""

from wineeval.protocol.leaks.rulings import honest_dataset

__all__ = ["honest_dataset"]
