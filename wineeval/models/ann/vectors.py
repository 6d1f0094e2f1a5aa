"""SIMD vectors for numba, whose own vectoriser gains little on loops as short as a layer.

Arithmetic mixes vectors and numbers, and keeps the vector's precision. Nothing checks bounds.
"""

import operator
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
BLOCK = 8
FLUSH = 0x8040  # the flags for `flush_denormals`: flush results, and read inputs as zero

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_INT = ir.IntType(32)
_REORDERED = ("contract", "reassoc", "nsz")  # NaN and infinity keep their meaning


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        number = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(number, LANES))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, kind: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = context.get_value_type(kind)(None)
    first = builder.insert_element(empty, context.cast(builder, value, given, kind.dtype), _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, LANES)(None))


def _llvm(builder: Any, name: str, *arguments: Any, reduces: bool = False) -> Any:
    """Call LLVM's function of that name, whose last argument is a vector."""
    vector = arguments[-1].type
    signature = ir.FunctionType(vector.element if reduces else vector, [a.type for a in arguments])
    name = f"llvm.{name}.v{LANES}{vector.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, fastmath=_REORDERED)


def _define(name: Any, emit: Callable[..., Any], reduces: bool = False) -> Any:
    """Let compiled code call `name` on vectors. `emit(builder, *vectors)` writes the IR."""

    def vector_among(kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, Vector)), None)

    def typer(a: Any, b: Any = None) -> Any:
        kind = vector_among([a, b])
        return kind.dtype if kind and reduces else kind

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, given = vector_among(signature.args), zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *each, kind) for each in given))

    type_callable(name)(lambda context: typer)
    for kinds in [Vector], [Vector, Vector], [Vector, types.Number], [types.Number, Vector]:
        lower_builtin(name, *kinds)(lower)
    return name


def _function(emit: Callable[..., Any], reduces: bool = False) -> Any:
    return _define(lambda: None, emit, reduces)


def _power_of_two(builder: Any, whole: Any) -> Any:
    bits, bias, mantissa = (32, 127, 23) if whole.type.element == ir.FloatType() else (64, 1023, 52)
    integers = ir.VectorType(ir.IntType(bits), LANES)
    exponent = builder.add(builder.fptosi(whole, integers), integers([bias] * LANES))
    return builder.bitcast(builder.shl(exponent, integers([mantissa] * LANES)), whole.type)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_REORDERED))
_define(operator.iadd, lambda builder, a, b: builder.fadd(a, b, flags=_REORDERED))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_REORDERED))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_REORDERED))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
at_least = _function(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
where_positive = _function(  # b where a is positive, and otherwise 0
    lambda builder, a, b: builder.select(
        builder.fcmp_ordered(">", a, a.type(None)), b, a.type(None)
    )
)
sqrt = _function(lambda builder, a: _llvm(builder, "sqrt", a))
rounded = _function(lambda builder, a: _llvm(builder, "rint", a))
power_of_two = _function(_power_of_two)
largest = _function(lambda builder, a: _llvm(builder, "vector.reduce.fmax", a, reduces=True), True)
total = _function(
    lambda builder, a: _llvm(builder, "vector.reduce.fadd", a.type.element(0), a, reduces=True),
    True,
)


@intrinsic
def at(typing: Any, numbers: Any, offset: Any) -> Any:
    """A pointer into an array, or past another pointer. Unlike a slice, it costs nothing."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(numbers, types.Array):
            start = context.make_array(numbers)(context, builder, start).data
        return builder.gep(start, [arguments[1]])

    return types.CPointer(numbers.dtype)(numbers, types.intp), lower


@intrinsic
def zeros(typing: Any, like: Any) -> Any:
    kind = Vector(like.dtype)
    return kind(like), lambda context, *_: context.get_value_type(kind)(None)


def _address(context: Any, builder: Any, pointer: Any, arguments: Any) -> Any:
    vector = context.get_value_type(Vector(pointer.dtype))
    return builder.bitcast(builder.gep(arguments[0], [arguments[1]]), vector.as_pointer())


@intrinsic
def load(typing: Any, pointer: Any, offset: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, pointer, arguments), align=4)

    return Vector(pointer.dtype)(pointer, types.intp), lower


@intrinsic
def store(typing: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, pointer, arguments), align=4)

    return types.void(pointer, types.intp, vector), lower


@intrinsic
def transpose(typing: Any, source: Any, source_width: Any, target: Any, target_width: Any) -> Any:
    """A square of BLOCK rows and columns. Interleaving its halves three times turns it over."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.VectorType(context.get_value_type(source.dtype), BLOCK)

        def addresses(start: Any, width: Any) -> list[Any]:
            offsets = (builder.mul(width, width.type(row)) for row in range(BLOCK))
            return [builder.bitcast(builder.gep(start, [o]), kind.as_pointer()) for o in offsets]

        half, order = BLOCK // 2, [lane + side for lane in range(BLOCK) for side in (0, BLOCK)]
        masks = [ir.VectorType(_INT, BLOCK)(part) for part in (order[:BLOCK], order[BLOCK:])]
        rows = [builder.load(address, align=4) for address in addresses(*arguments[:2])]
        for _ in range(3):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
        for row, address in zip(rows, addresses(*arguments[2:]), strict=True):
            builder.store(row, address, align=4)

    return types.void(source, types.intp, target, types.intp), lower


@intrinsic
def flush_denormals(typing: Any, flags: Any) -> Any:
    """Set x86's flags for flushing denormals, and return the old ones. Others are quick on them."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not _IS_X86:
            return arguments[0]
        slot, mask = cgutils.alloca_once(builder, _INT), _INT(FLUSH)
        kind = ir.FunctionType(ir.VoidType(), [slot.type])
        read, write = (
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{name}")
            for name in ("stmxcsr", "ldmxcsr")
        )
        builder.call(read, [slot])
        before = builder.load(slot)
        builder.store(builder.or_(builder.and_(before, builder.not_(mask)), arguments[0]), slot)
        builder.call(write, [slot])
        return builder.and_(before, mask)

    return types.int32(types.int32), lower
