"""Loss and accuracy, of batches as they were trained and of validation rows."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from wineeval.models.ann.batches import Table
from wineeval.models.ann.layout import Layout, round_up
from wineeval.models.ann.network import NORM_EPSILON

_VALIDATION_ROW_MULTIPLE = 32
_VALIDATION_ROWS_AT_ONCE = {"cpu": 1 << 12, "cuda": 1 << 20}


def score(predictions: Tensor, labels: Tensor, shares: Tensor, counted: Tensor | None) -> Tensor:
    """Loss and, for class labels, the number of rows right: [..., 1 or 2].

    `predictions` is [..., output, row], and holds probabilities when classifying. The others are
    [..., 1, row]: `shares` weighs each row's loss, and `counted` is 0 at rows to ignore.
    """
    if labels.is_floating_point():
        return (predictions - labels).square_().mul_(shares).sum(-1)
    of_truth = predictions.gather(-2, labels)  # [..., 1, row]
    right = predictions.amax(-2, keepdim=True).eq_(of_truth)  # [..., 1, row]
    if counted is not None:
        right.mul_(counted)
    log_likelihood = of_truth.clamp_min_(torch.finfo(of_truth.dtype).tiny).log_().mul_(shares)
    return torch.cat([log_likelihood.sum(-1).neg_(), right.sum(-1)], dim=-1)


def validate(
    layout: Layout, table: Table, states: Tensor, spans: Sequence[tuple[int, int]]
) -> Tensor:
    """Summed scores [state, 1 or 2] of `states`, each on its (first row, count) of the table.

    States with about as many rows are scored together. Padding is harmless here, because the
    norms use their running statistics, and it depends on a state's own count only.
    """
    by_length = defaultdict(list)
    for index, (_, count) in enumerate(spans):
        if count:
            by_length[round_up(count, _VALIDATION_ROW_MULTIPLE)].append(index)
    scores = states.new_zeros(len(states), 2 if layout.n_classes else 1)  # [state, score]
    device = states.device
    for length, indices in by_length.items():
        chosen = torch.tensor(indices, device=device)  # [chosen]
        first, count = torch.tensor([spans[i] for i in indices], device=device).T[:, :, None]
        at_once = max(1, _VALIDATION_ROWS_AT_ONCE[device.type] // length)
        offsets = torch.arange(length, device=device)  # [row]
        for start in range(0, len(indices), at_once):
            part = slice(start, start + at_once)
            real = offsets < count[part]  # [chosen, row]
            rows = (offsets * real + first[part]).view(-1)  # [chosen x row]
            # [chosen, feature, row]
            x = table.features.index_select(0, rows).view(*real.shape, -1).mT
            labels = table.labels.index_select(0, rows).view(-1, 1, length)  # [chosen, 1, row]
            counted = real[:, None].to(states.dtype)  # [chosen, 1, row]
            predictions = _predict(layout, states.index_select(0, chosen[part]), x)
            scores[chosen[part]] = score(predictions, labels, counted, counted)
    return scores


def _predict(layout: Layout, states: Tensor, values: Tensor) -> Tensor:
    """Predictions [state, output, row] from inputs [state, feature, row]."""
    blocks = layout.split(states)
    for layer in range(len(layout.hidden)):
        values = torch.baddbmm(blocks.biases[layer], blocks.weights[layer], values).relu_()
        if layer < len(blocks.means):
            variance = layout.variance_from_spread(blocks.spreads[layer])  # [state, width, 1]
            scale = blocks.norm_scales[layer] / (variance + NORM_EPSILON).sqrt()
            values.mul_(scale).add_(blocks.norm_shifts[layer] - blocks.means[layer] * scale)
    outputs = torch.baddbmm(blocks.biases[-1], blocks.weights[-1], values)
    return outputs.softmax(1) if layout.n_classes else outputs
