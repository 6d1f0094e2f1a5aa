"""Least squares on every subset of columns, from Gram matrices alone."""

from dataclasses import dataclass

import numpy as np

from wineeval.data.schema import Floats, Ints

MOST_EXHAUSTIVE_COLUMNS = 16
# What is left of a standardised column that the chosen ones already span.
_SPANNED = 1e-10


@dataclass(frozen=True)
class Gram:
    """Mean products of residuals, for each of several subsets: `xx` [subset, column, column],
    `xy` [subset, column, output], and the squared error `yy` [subset]."""

    xx: Floats
    xy: Floats
    yy: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats, weight: Floats | None) -> Gram:
        """From centred x [row, column] and y [row, output]."""
        if weight is not None:
            root = np.sqrt(weight / weight.mean())[:, None]
            x, y = x * root, y * root
        return cls(
            (x.T @ x)[None] / len(x),
            (x.T @ y)[None] / len(x),
            np.array([y.ravel() @ y.ravel() / len(x)]),
        )

    def after(self, column: int, slopes: tuple[Floats, Floats]) -> Gram:
        """Once that column, times its slopes, is taken from the other columns and from y."""
        on_x, on_y = slopes  # [subset, column], [subset, output]
        own = self.xx[:, column, column, None]  # [subset, 1]
        half_x = self.xx[:, column] - own * on_x / 2  # [subset, column]
        half_y = self.xy[:, column] - own * on_y / 2  # [subset, output]
        cross = on_x[:, :, None] * half_x[:, None]
        return Gram(
            self.xx - cross - cross.mT,
            self.xy - on_x[:, :, None] * half_y[:, None] - half_x[:, :, None] * on_y[:, None],
            self.yy - 2 * (on_y * half_y).sum(axis=1),
        )

    def slopes(self, column: int) -> tuple[Floats, Floats]:
        inverse = _inverse(self.xx[:, column, column, None])
        return self.xx[:, column] * inverse, self.xy[:, column] * inverse

    def branched(self, slopes: tuple[Floats, Floats]) -> Gram:
        """Each subset without the first column, then each with it."""
        taken = self.after(0, slopes)
        return Gram(
            np.concatenate([self.xx[:, 1:, 1:], taken.xx[:, 1:, 1:]]),
            np.concatenate([self.xy[:, 1:], taken.xy[:, 1:]]),
            np.concatenate([self.yy, taken.yy]),
        )


class LeastSquares:
    """Linear fits of y [row, output] on subsets of standardised x, with an intercept.

    Fits use `weight`. Subsets are judged by their squared error under `judge`, if that is given.
    """

    def __init__(
        self, x: Floats, y: Floats, weight: Floats | None = None, judge: Floats | None = None
    ) -> None:
        self._x_mean, self._y_mean = (np.average(v, axis=0, weights=weight) for v in (x, y))
        x, y = x - self._x_mean, y - self._y_mean
        self._grams = [Gram.of(x, y, weight), *([] if judge is None else [Gram.of(x, y, judge)])]
        self.exhaustive = x.shape[1] <= MOST_EXHAUSTIVE_COLUMNS

    def best_of_each_size(self, largest: int) -> list[Ints]:
        """The columns of the best subset of size 1, 2, ... up to `largest`."""
        largest = min(largest, len(self._x_mean))
        return self._enumerate(largest) if self.exhaustive else self._step_forward(largest)

    def predict(self, x: Floats, columns: Ints) -> Floats:
        gram = self._grams[0]
        xx, xy = gram.xx[0][np.ix_(columns, columns)], gram.xy[0][columns]
        slopes = np.linalg.lstsq(xx, xy, rcond=_SPANNED)[0]
        return (x[:, columns] - self._x_mean[columns]) @ slopes + self._y_mean

    def _enumerate(self, largest: int) -> list[Ints]:
        """Subset i holds column j where bit j of i is set."""
        grams, bits = _with_few_outputs(self._grams), np.arange(len(self._x_mean))
        for _ in bits:
            slopes = grams[0].slopes(0)
            grams = [gram.branched(slopes) for gram in grams]
        errors = grams[-1].yy
        sizes = np.bitwise_count(np.arange(len(errors)))
        best = [np.where(sizes == size, errors, np.inf).argmin() for size in range(1, largest + 1)]
        return [np.flatnonzero(subset >> bits & 1) for subset in best]

    def _step_forward(self, largest: int) -> list[Ints]:
        grams = self._grams
        chosen: list[int] = []
        for _ in range(largest):
            fit, judge = grams[0], grams[-1]
            slopes = fit.xy[0] * _inverse(fit.xx[0].diagonal())[:, None]  # [column, output]
            own = judge.xx[0].diagonal()[:, None]
            changes = (slopes * (slopes * own - 2 * judge.xy[0])).sum(axis=1)
            changes[chosen] = np.inf
            chosen.append(int(changes.argmin()))
            grams = [gram.after(chosen[-1], fit.slopes(chosen[-1])) for gram in grams]
        return [np.sort(chosen[:size]) for size in range(1, largest + 1)]


def _inverse(spread: Floats) -> Floats:
    return np.where(spread > _SPANNED, 1 / np.maximum(spread, _SPANNED), 0)


def _with_few_outputs(grams: list[Gram]) -> list[Gram]:
    """Rotating the outputs changes no error, and leaves no more of them than there are columns."""
    rotated = np.asarray(np.linalg.qr(np.vstack([gram.xy[0] for gram in grams]).T, mode="r")).T
    parts = np.vsplit(rotated, len(grams))
    return [Gram(gram.xx, part[None], gram.yy) for gram, part in zip(grams, parts, strict=True)]
