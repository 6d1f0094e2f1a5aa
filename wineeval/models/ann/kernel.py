"""Training steps for one network, as numba code.

Values are [row, width] and weights [in, width], where a width is padded to whole vectors. So all
three products of a layer have one form, and a norm's sums run down a vector's lanes. The padding
starts at zero and reaches no real unit.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from wineeval.models.ann.network import NORM_EPSILON
from wineeval.models.ann.spec import ADAM_BETAS, ADAM_EPSILON, NORM_MOMENTUM
from wineeval.models.ann.vectors import (
    BLOCK,
    LANES,
    at,
    at_least,
    largest,
    load,
    power_of_two,
    rounded,
    sqrt,
    store,
    total,
    transpose,
    where_positive,
    zeros,
)

type Pointer = Any
type Pointers = tuple[Pointer, ...]
type Layer = Any  # a record of LAYER
type Layers = Any  # an array of those

ROWS_AT_ONCE = 8  # as many sums as keep a core's multipliers busy
# The rows of `memory`, each as long as a state. A running statistic's place in GRADIENT holds the
# batch's own. NO_BIAS stays 0, and NO_CLASS is -inf at the padding of the outputs.
STATE, GRADIENT, FIRST_MOMENT, SECOND_MOMENT, TRANSPOSED, NO_BIAS, NO_CLASS = range(7)
LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("n_in", "n_out", "in_width", "width"),
            *("weights", "biases", "scales", "shifts", "means", "variances"),  # within a state
            *("inputs", "outputs", "normed"),  # within the values; without a norm, two are equal
        )
    ]
)
_EXP_TERMS = tuple(1 / math.factorial(power) for power in range(11, -1, -1))

_compiled = register_jitable(error_model="numpy")
_inlined = register_jitable(error_model="numpy", forceinline=True)


@_inlined
def _store_rows(out: Pointer, width: int, a: Any, b: Any, c: Any, d: Any, floor: float) -> None:
    store(out, 0, at_least(a, floor))
    store(out, width, at_least(b, floor))
    store(out, 2 * width, at_least(c, floor))
    store(out, 3 * width, at_least(d, floor))


@_compiled
def _multiply(
    out: Pointer, n_rows: int, width: int, left: Pointer, row_stride: int, stride: int,
    n_inner: int, right: Pointer, bias: Pointer, floor: float,
) -> None:  # fmt: skip
    """out [row, width] = max(left [row, inner] @ right [inner, width] + bias [width], floor)."""
    paired = width - width % (2 * LANES)
    # Four rows of two vectors need fewer loads than eight rows of one.
    for column in range(0, paired, 2 * LANES):
        for row in range(0, n_rows, 4):
            a = b = c = d = load(bias, column)
            e = f = g = h = load(bias, column + LANES)
            for inner in range(n_inner):
                factors = at(left, row * row_stride + inner * stride)
                first = load(right, inner * width + column)
                second = load(right, inner * width + column + LANES)
                a, e = a + first * factors[0], e + second * factors[0]
                b, f = b + first * factors[row_stride], f + second * factors[row_stride]
                c, g = c + first * factors[2 * row_stride], g + second * factors[2 * row_stride]
                d, h = d + first * factors[3 * row_stride], h + second * factors[3 * row_stride]
            _store_rows(at(out, row * width + column), width, a, b, c, d, floor)
            _store_rows(at(out, row * width + column + LANES), width, e, f, g, h, floor)
    for column in range(paired, width, LANES):
        for row in range(0, n_rows, ROWS_AT_ONCE):
            a = b = c = d = e = f = g = h = load(bias, column)
            for inner in range(n_inner):
                factors = at(left, row * row_stride + inner * stride)
                vector = load(right, inner * width + column)
                a += vector * factors[0]
                b += vector * factors[row_stride]
                c += vector * factors[2 * row_stride]
                d += vector * factors[3 * row_stride]
                e += vector * factors[4 * row_stride]
                f += vector * factors[5 * row_stride]
                g += vector * factors[6 * row_stride]
                h += vector * factors[7 * row_stride]
            _store_rows(at(out, row * width + column), width, a, b, c, d, floor)
            _store_rows(at(out, (row + 4) * width + column), width, e, f, g, h, floor)


@_inlined
def _normalise(
    layer: Layer, column: int, state: Pointer, gradient: Pointer, values: Pointer, n_rows: int,
    training: bool,
) -> None:  # fmt: skip
    """BatchNorm for one vector of units."""
    outputs, normed = at(values, layer.outputs + column), at(values, layer.normed + column)
    state, gradient, width = at(state, column), at(gradient, column), layer.width
    mean, variance = load(state, layer.means), load(state, layer.variances)
    if training:
        running_mean, running_variance = mean, variance
        mean = squares = zeros(state)
        for row in range(n_rows):
            mean += load(outputs, row * width)
        mean = mean / n_rows
        for row in range(n_rows):
            centred = load(outputs, row * width) - mean
            squares += centred * centred
        variance = squares / n_rows
        store(gradient, layer.means, mean)
        store(gradient, layer.variances, variance)
        store(state, layer.means, running_mean + NORM_MOMENTUM * (mean - running_mean))
        if n_rows > 1:  # one row says nothing about a variance
            change = squares / (n_rows - 1) - running_variance
            store(state, layer.variances, running_variance + NORM_MOMENTUM * change)
    factor = load(state, layer.scales) / sqrt(variance + NORM_EPSILON)
    shift = load(state, layer.shifts)
    for row in range(n_rows):
        store(normed, row * width, (load(outputs, row * width) - mean) * factor + shift)


@_inlined
def _normalise_backward(
    layer: Layer, column: int, state: Pointer, gradient: Pointer, values: Pointer, slopes: Pointer,
    n_rows: int,
) -> Any:  # fmt: skip
    """Back through the norm and the ReLU before it. Returns the sum of the slopes."""
    outputs, width = at(values, layer.outputs + column), layer.width
    above, below = at(slopes, layer.normed + column), at(slopes, layer.outputs + column)
    state, gradient = at(state, column), at(gradient, column)
    mean = load(gradient, layer.means)
    inverse = 1 / sqrt(load(gradient, layer.variances) + NORM_EPSILON)
    of_shift = of_scale = zeros(state)
    for row in range(n_rows):
        slope = load(above, row * width)
        of_shift += slope
        of_scale += slope * (load(outputs, row * width) - mean)
    store(gradient, layer.shifts, of_shift)
    store(gradient, layer.scales, of_scale * inverse)
    factor = load(state, layer.scales) * inverse
    level, tilt = of_shift / n_rows, of_scale * inverse * inverse / n_rows
    summed = zeros(state)
    for row in range(n_rows):
        output = load(outputs, row * width)
        slope = (load(above, row * width) - level - (output - mean) * tilt) * factor
        slope = where_positive(output, slope)
        store(below, row * width, slope)
        summed += slope
    return summed


@_inlined
def _exp(x: Any) -> Any:
    """For x <= 0. It stops at 1e-35, which is still a normal number in float32."""
    x = at_least(x, -80.0)
    whole = rounded(x * (1 / math.log(2)))
    rest = x - whole * math.log(2)
    series = zeros(x)
    for term in _EXP_TERMS:
        series = series * rest + term
    return series * power_of_two(whole)


@_inlined
def _cross_entropy(
    logits: Pointer, slopes: Pointer, no_class: Pointer, width: int, table: Pointers,
    rows: Pointer, n_rows: int, per_weight: float,
) -> tuple[float, float]:  # fmt: skip
    """The loss and the number of rows right. Short passes let the processor overlap many rows."""
    _, labels, weights = table
    for start in range(0, n_rows * width, width):
        tops = load(logits, start) + load(no_class, 0)
        for column in range(LANES, width, LANES):
            tops = at_least(tops, load(logits, start + column) + load(no_class, column))
        top = largest(tops)
        for column in range(0, width, LANES):
            store(logits, start + column, load(logits, start + column) - top)
            store(slopes, start + column, load(logits, start + column) + load(no_class, column))
    for place in range(0, n_rows * width, LANES):
        store(slopes, place, _exp(load(slopes, place)))
    loss = right = 0.0
    for row in range(n_rows):
        start, share = row * width, weights[rows[row]] * per_weight
        sums = load(slopes, start)
        for column in range(LANES, width, LANES):
            sums += load(slopes, start + column)
        odds, truth = total(sums), start + int(labels[rows[row]])
        for place in range(start, start + width, LANES):
            store(slopes, place, load(slopes, place) * (share / odds))
        slopes[truth] -= share
        loss += share * (math.log(odds) - logits[truth])
        right += logits[truth] == 0
    return loss, right


@_inlined
def _squared_error(
    outputs: Pointer, slopes: Pointer, width: int, table: Pointers, rows: Pointer, n_rows: int,
    per_weight: float,
) -> tuple[float, float]:  # fmt: skip
    _, labels, weights = table
    loss = 0.0
    for row in range(n_rows):
        share, error = weights[rows[row]] * per_weight, outputs[row * width] - labels[rows[row]]
        slopes[row * width] = 2 * share * error
        loss += share * error * error
    return loss, 0.0


@_compiled
def forward(
    layers: Layers, classifies: bool, memory: Pointers, values: Pointer, slopes: Pointer,
    table: Pointers, rows: Pointer, n_rows: int, training: bool,
) -> tuple[float, float]:  # fmt: skip
    """The mean loss and accuracy on `rows` of the table. Fills the last layer's `slopes`."""
    state, gradient = memory[STATE], memory[GRADIENT]
    features, _, weights = table
    in_width, last = layers[0].in_width, layers[len(layers) - 1]
    weight = 0.0
    for row in range(n_rows):
        weight += weights[rows[row]]
        for column in range(0, in_width, LANES):
            store(values, row * in_width + column, load(features, rows[row] * in_width + column))

    for layer in layers:
        _multiply(
            at(values, layer.outputs), n_rows, layer.width,
            at(values, layer.inputs), layer.in_width, np.intp(1), layer.n_in,
            at(state, layer.weights), at(state, layer.biases),
            -math.inf if layer.outputs == last.outputs else 0.0,
        )  # fmt: skip
        if layer.normed != layer.outputs:
            for column in range(0, layer.width, LANES):
                _normalise(layer, column, state, gradient, values, n_rows, training)

    outputs, slopes = at(values, last.outputs), at(slopes, last.outputs)
    batch = last.width, table, rows, n_rows, 1 / weight if weight else 0.0
    if classifies:
        loss, right = _cross_entropy(outputs, slopes, memory[NO_CLASS], *batch)
    else:
        loss, right = _squared_error(outputs, slopes, *batch)
    return loss, right / n_rows


@_compiled
def backward(
    layers: Layers, memory: Pointers, values: Pointer, slopes: Pointer, n_rows: int
) -> None:
    """Fill the gradient, from the last layer's `slopes` down."""
    state, gradient, no_bias = memory[STATE], memory[GRADIENT], memory[NO_BIAS]
    for index in range(len(layers) - 1, -1, -1):
        layer = layers[index]
        width, in_width = layer.width, layer.in_width
        outputs, own = at(values, layer.outputs), at(slopes, layer.outputs)
        for column in range(0, width, LANES):
            of_bias = zeros(state)
            if layer.normed != layer.outputs:
                of_bias = _normalise_backward(
                    layer, column, state, gradient, values, slopes, n_rows
                )
            else:
                for row in range(n_rows):
                    slope = load(own, row * width + column)
                    if index < len(layers) - 1:
                        slope = where_positive(load(outputs, row * width + column), slope)
                        store(own, row * width + column, slope)
                    of_bias += slope
            store(gradient, layer.biases + column, of_bias)
        _multiply(
            at(gradient, layer.weights), layer.n_in, width,
            at(values, layer.inputs), np.intp(1), in_width, n_rows, own, no_bias, -math.inf,
        )  # fmt: skip
        if index:
            weights, transposed = at(state, layer.weights), at(memory[TRANSPOSED], layer.weights)
            for unit in range(0, layer.n_in, BLOCK):
                for out in range(0, layer.n_out, BLOCK):
                    square = at(weights, unit * width + out)
                    transpose(square, width, at(transposed, out * in_width + unit), in_width)
            _multiply(
                at(slopes, layer.inputs), n_rows, in_width,
                own, width, np.intp(1), layer.n_out, transposed, no_bias, -math.inf,
            )  # fmt: skip


@_inlined
def adam(
    memory: Pointers, n_parameters: int, step: int, learning_rate: float, weight_decay: float
) -> None:
    first_beta, second_beta = ADAM_BETAS
    correction = math.sqrt(1 - second_beta ** float(step))
    rate = learning_rate * correction / (1 - first_beta ** float(step))
    for place in range(0, n_parameters, LANES):
        parameter = load(memory[STATE], place)
        gradient = load(memory[GRADIENT], place) + parameter * weight_decay
        first = load(memory[FIRST_MOMENT], place) * first_beta + gradient * (1 - first_beta)
        second = load(memory[SECOND_MOMENT], place) * second_beta
        second += gradient * gradient * (1 - second_beta)
        store(memory[FIRST_MOMENT], place, first)
        store(memory[SECOND_MOMENT], place, second)
        move = first * rate / (sqrt(second) + ADAM_EPSILON * correction)
        store(memory[STATE], place, parameter - move)
