"""Going through long arrays in parts, so that working copies stay small."""


def slices(length: int, budget: int, width: int = 1) -> list[slice]:
    """Parts of `length` items of `width` cells each: at most `budget` cells, or else one item."""
    step = max(1, budget // max(1, width))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
