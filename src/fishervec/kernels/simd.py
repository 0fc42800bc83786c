"""Explicit SIMD for Numba: a float32 vector of any constant width, and a few verbs.

Vectors take ``+ - * /`` with one another and with numbers; a product and a sum are fused where
the processor can. LLVM spreads a vector wider than a register over several, so one source serves
every instruction set. An index is a number or a tuple, and a vector runs along the last axis.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from fishervec.kernels.target import LANES

Vector = Any  # exists only inside compiled code
Lowering = tuple[Any, Callable[..., Any]]  # a signature, and the function that emits its code

_INT32 = ir.IntType(32)
_FLOAT = ir.FloatType()


class VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"float32x{width}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.width))


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(lanes))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, VectorType):
        return value
    number = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.VectorType(_FLOAT, 1)(ir.Undefined), number, _INT32(0))
    return _shuffle(builder, single, single, [0] * width)


def _call(builder: Any, name: str, result: Any, *args: Any, fastmath: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.{name}.v{args[-1].type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, args, fastmath=fastmath)


def _address(context: Any, builder: Any, kinds: Any, args: Any, width: int, row: int = 0) -> Any:
    """Point at ``width`` elements from ``array[index]``, ``row`` further down the first axis."""
    array_type, index_type = kinds[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    if isinstance(index_type, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True))
    else:
        parts = [(args[1], index_type)]
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    index[0] = builder.add(index[0], index[0].type(row))
    if context.enable_boundscheck:
        shape = cgutils.unpack_tuple(builder, array.shape)
        last = builder.add(index[-1], index[-1].type(width - 1))
        for position, size in [*zip(index, shape, strict=True), (last, shape[-1])]:
            cgutils.do_boundscheck(context, builder, position, size)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    element = context.get_data_type(array_type.dtype)
    return builder.bitcast(pointer, ir.VectorType(element, width).as_pointer())


def _width(kind: Any) -> int:
    """A width is given as a constant, or as another vector."""
    return kind.width if isinstance(kind, VectorType) else kind.literal_value


# Memory


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Lowering:
    """``array[index : index + width]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature.args, args, _width(width))
        return builder.load(address, align=4)

    return VectorType(_width(width))(array, index, width), emit


@intrinsic(prefer_literal=True)
def broadcast(_: Any, number: Any, width: Any) -> Lowering:
    """``number`` in each of ``width`` lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], number, _width(width))

    return VectorType(_width(width))(number, width), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Lowering:
    """``array[index : index + width] = vector``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature.args, args, vector.width), 4)

    return types.void(array, index, vector), emit


@intrinsic
def add_to_doubles(_: Any, array: Any, index: Any, vector: Any) -> Lowering:
    """``array[index : index + width] += vector``, for a float64 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature.args, args, vector.width)
        doubles = builder.fpext(args[2], ir.VectorType(ir.DoubleType(), vector.width))
        builder.store(builder.fadd(builder.load(address, align=8), doubles), address, 8)

    return types.void(array, index, vector), emit


@intrinsic
def transpose_square(_: Any, source: Any, corner: Any, target: Any, place: Any) -> Lowering:
    """Transpose the LANES × LANES square at ``source[corner]`` into ``target[place]``."""
    half = LANES // 2
    low = [lane + side for lane in range(half) for side in (0, LANES)]
    high = [lane + half for lane in low]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        rows = [
            builder.load(_address(context, builder, signature.args, args, LANES, row), align=4)
            for row in range(LANES)
        ]
        # Interleaving the two halves log2(LANES) times swaps row and column numbers.
        for _round in range(LANES.bit_length() - 1):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [_shuffle(builder, *pair, lanes) for pair in pairs for lanes in (low, high)]
        for row, vector in enumerate(rows):
            address = _address(context, builder, signature.args[2:], args[2:], LANES, row)
            builder.store(vector, address, 4)

    return types.void(source, corner, target, place), emit


# Lane by lane


def _lanewise(operation: Callable[..., Any], *kinds: Any, result: Any = None) -> Lowering:
    """Lower ``operation(builder, *vectors)``, broadcasting the arguments that are numbers."""
    (width,) = {kind.width for kind in kinds if isinstance(kind, VectorType)}

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, kinds, strict=True)
        return operation(builder, *(_as_vector(context, builder, *pair, width) for pair in pairs))

    return (result or VectorType(width))(*kinds), emit


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    def operation(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=("contract",))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _lanewise(operation, *signature.args)[1](context, builder, signature, args)

    def result_type(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, VectorType)), None)

    type_callable(function)(lambda _: result_type)
    for kinds in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *kinds)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


def _llvm_function(name: str) -> Any:
    def operation(builder: Any, vector: Any) -> Any:
        return _call(builder, name, vector.type, vector)

    def define(_: Any, vector: Any) -> Lowering:
        return _lanewise(operation, vector)

    return intrinsic(define)


sqrt = _llvm_function("sqrt")
absolute = _llvm_function("fabs")
nearest_whole = _llvm_function("rint")


def _select(builder: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), if_less, otherwise)


@intrinsic
def where_less(_: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Lowering:
    """``np.where(left < right, if_less, otherwise)``."""
    return _lanewise(_select, left, right, if_less, otherwise)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Lowering:
    """The larger in each lane; ``right`` where either is NaN."""
    return _lanewise(lambda builder, a, b: _select(builder, b, a, a, b), left, right)


@intrinsic
def minimum(_: Any, left: Any, right: Any) -> Lowering:
    """The smaller in each lane; ``right`` where either is NaN."""
    return _lanewise(lambda builder, a, b: _select(builder, a, b, a, b), left, right)


@intrinsic
def power_of_two(_: Any, exponent: Any) -> Lowering:
    """``2 ** exponent`` for whole numbers in [-126, 127], written into the exponent bits."""
    integers = ir.VectorType(_INT32, exponent.width)

    def operation(builder: Any, whole: Any) -> Any:
        biased = builder.add(builder.fptosi(whole, integers), integers([127] * exponent.width))
        return builder.bitcast(builder.shl(biased, integers([23] * exponent.width)), whole.type)

    return _lanewise(operation, exponent)


@intrinsic
def exponent_of(_: Any, positive: Any) -> Lowering:
    """``floor(log2(positive))``, read from the exponent bits."""
    integers = ir.VectorType(_INT32, positive.width)

    def operation(builder: Any, number: Any) -> Any:
        biased = builder.lshr(builder.bitcast(number, integers), integers([23] * positive.width))
        return builder.sitofp(builder.sub(biased, integers([127] * positive.width)), number.type)

    return _lanewise(operation, positive)


# Integers, which travel in the bits of float lanes


def _lanes_as(builder: Any, vector: Any, element: Any) -> Any:
    count = vector.type.count * 32 // element.width
    return builder.bitcast(vector, ir.VectorType(element, count))


@intrinsic
def pair_up(_: Any, low: Any, high: Any) -> Lowering:
    """Two numbers within ±32,767, rounded, as the 16-bit halves of each lane."""

    def operation(builder: Any, *halves: Any) -> Any:
        # Adding 1.5 · 2²³ leaves the rounded number in a float's lowest bits.
        shift = halves[0].type([1.5 * 2**23] * low.width)
        first, second = (_lanes_as(builder, builder.fadd(own, shift), _INT32) for own in halves)
        first = builder.and_(first, first.type([0xFFFF] * low.width))
        second = builder.shl(second, second.type([16] * low.width))
        return builder.bitcast(builder.or_(first, second), shift.type)

    return _lanewise(operation, low, high)


@intrinsic
def add_pair_products(_: Any, sums: Any, pairs: Any, pair: Any) -> Lowering:
    """Add low · low + high · high of ``pairs`` and the int32 ``pair`` to 32-bit ``sums``."""
    width = sums.width

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        repeated = _as_vector(
            context, builder, builder.bitcast(args[2], _FLOAT), types.float32, width
        )
        factors = (_lanes_as(builder, own, ir.IntType(16)) for own in (args[1], repeated))
        wide = ir.VectorType(_INT32, 2 * width)
        # LLVM knows this pattern as x86's pmaddwd.
        products = builder.mul(*(builder.sext(own, wide) for own in factors))
        low, high = (
            _shuffle(builder, products, products, [*range(i, 2 * width, 2)]) for i in (0, 1)
        )
        added = builder.add(_lanes_as(builder, args[0], _INT32), builder.add(low, high))
        return builder.bitcast(added, args[0].type)

    return sums(sums, pairs, pair), emit


@intrinsic
def from_integers(_: Any, sums: Any) -> Lowering:
    """The values of 32-bit integers."""
    return _lanewise(
        lambda builder, own: builder.sitofp(_lanes_as(builder, own, _INT32), own.type), sums
    )


# Across lanes


@intrinsic
def total(_: Any, vector: Any) -> Lowering:
    """The sum of the lanes."""

    def operation(builder: Any, lanes: Any) -> Any:
        start = _FLOAT(-0.0)
        return _call(builder, "vector.reduce.fadd", _FLOAT, start, lanes, fastmath=("reassoc",))

    return _lanewise(operation, vector, result=types.float32)


@intrinsic
def largest(_: Any, vector: Any) -> Lowering:
    """The largest of the lanes, none of which may be NaN."""

    def operation(builder: Any, lanes: Any) -> Any:
        return _call(builder, "vector.reduce.fmax", _FLOAT, lanes, fastmath=("nnan", "nsz"))

    return _lanewise(operation, vector, result=types.float32)


@intrinsic
def lanes_above(_: Any, vector: Any, threshold: Any) -> Lowering:
    """A mask whose bit i is set where ``vector[i] > threshold[i]``, for up to 64 lanes."""

    def operation(builder: Any, left: Any, right: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(vector.width))
        return builder.zext(bits, ir.IntType(64))

    return _lanewise(operation, vector, threshold, result=types.int64)


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Lowering:
    """The position of the lowest set bit of a mask that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), emit
