"""Fixed-width vectors and raw pointers for kernels, as portable LLVM IR.

A vector takes `+ - * / & | << >>`, `min` and `max`, with another of its kind or a scalar,
which is converted to its element type. LLVM splits it over whatever registers the processor has.
"""

# mypy: allow-untyped-calls
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending
from numba.core import cgutils, types

LINE = 64  # bytes in a cache line

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic(
    prefer_literal=True
)


class Vector(types.Type):
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Vector({element}, {width})")


class _Model(extending.models.PrimitiveModel):
    def __init__(self, models: Any, vector: Vector) -> None:
        element = models.lookup(vector.element).get_value_type()
        super().__init__(models, vector, ir.VectorType(element, vector.width))


extending.register_model(Vector)(_Model)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    shape = values[0].type
    element = {"float": "f32", "double": "f64"}.get(str(shape.element), str(shape.element))
    function = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{shape.count}{element}"
    return builder.call(cgutils.get_or_insert_function(builder.module, function, name), values)


def _spread(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if kind == vector:
        return value
    empty = context.get_value_type(vector)(ir.Undefined)
    scalar = context.cast(builder, value, kind, vector.element)
    first = builder.insert_element(empty, scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, vector.width)(None))


def _address(context: Any, builder: Any, kind: Any, values: Any, vector: Vector) -> Any:
    memory, index = values[:2]
    if isinstance(kind, types.Array):
        memory = context.make_array(kind)(context, builder, memory).data
    pointer = builder.gep(memory, [index])
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


def _binary(function: Any, signed: str, unsigned: str, real: str) -> None:
    """Each name is an instruction, or the comparison that picks the left operand."""

    def result(left: Any, right: Any) -> Any:
        vectors = {kind for kind in (left, right) if isinstance(kind, Vector)}
        return vectors.pop() if len(vectors) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = signature.return_type
        left, right = (
            _spread(context, builder, value, kind, vector)
            for value, kind in zip(values, signature.args, strict=True)
        )
        if isinstance(vector.element, types.Float):
            name, compare = real, builder.fcmp_ordered
        elif vector.element.signed:
            name, compare = signed, builder.icmp_signed
        else:
            name, compare = unsigned, builder.icmp_unsigned
        if name in "<>":
            return builder.select(compare(name, left, right), left, right)
        return getattr(builder, name)(left, right)

    extending.type_callable(function)(lambda _: result)
    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        extending.lower_builtin(function, *operands)(lower)


_binary(operator.add, "add", "add", "fadd")
_binary(operator.sub, "sub", "sub", "fsub")
_binary(operator.mul, "mul", "mul", "fmul")
_binary(operator.truediv, "", "", "fdiv")
_binary(operator.and_, "and_", "and_", "")
_binary(operator.or_, "or_", "or_", "")
_binary(operator.lshift, "shl", "shl", "")
_binary(operator.rshift, "ashr", "lshr", "")
_binary(min, "<", "<", "<")
_binary(max, ">", ">", ">")


@intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    """The absolute values of floats."""
    return vector(vector), lambda _, builder, __, v: _call(builder, "fabs", v[0].type, v[0])


@intrinsic
def root(_: Any, vector: Any) -> Any:
    """The square roots of floats."""
    return vector(vector), lambda _, builder, __, v: _call(builder, "sqrt", v[0].type, v[0])


@intrinsic
def load(_: Any, memory: Any, index: Any, width: Any) -> Any:
    """`width` elements of a contiguous array or a pointer, from the flat `index` on. Unchecked."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    vector = Vector(memory.dtype, width.literal_value)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, memory, values, vector), align=1)

    return vector(memory, types.intp, width), lower


@intrinsic
def store(_: Any, memory: Any, index: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, memory, values, vector), align=1)

    return (
        (types.none(memory, types.intp, vector), lower) if vector.element == memory.dtype else None
    )


@intrinsic
def splat(_: Any, scalar: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    scalar = types.unliteral(scalar)
    vector = Vector(scalar, width.literal_value)
    return vector(scalar, width), lambda c, builder, _, v: _spread(c, builder, v[0], scalar, vector)


@intrinsic
def convert(_: Any, vector: Any, element: Any) -> Any:
    """As `astype`, between integers or between floats or from one to the other."""
    old, new = vector.element, element.instance_type
    wider = new.bitwidth > old.bitwidth
    if isinstance(old, types.Float):
        name = ("fpext" if wider else "fptrunc") if isinstance(new, types.Float) else "fptosi"
    elif isinstance(new, types.Float):
        name = "sitofp" if old.signed else "uitofp"
    else:
        name = ("sext" if old.signed else "zext") if wider else "trunc"

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, name)(values[0], context.get_value_type(signature.return_type))

    return Vector(new, vector.width)(vector, element), lower


@intrinsic
def least(_: Any, vector: Any) -> Any:
    """The smallest of some integers."""
    name = "vector.reduce.smin" if vector.element.signed else "vector.reduce.umin"
    return vector.element(vector), lambda _, b, __, v: _call(b, name, v[0].type.element, v[0])


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of a power of two of elements, always in the same order."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        sums, width = values[0], vector.width
        while (width := width // 2) > 0:
            places = ir.VectorType(cgutils.int32_t, width)
            halves = (places(list(range(start, start + width))) for start in (0, width))
            add = builder.fadd if isinstance(vector.element, types.Float) else builder.add
            sums = add(*[builder.shuffle_vector(sums, sums, half) for half in halves])
        return builder.extract_element(sums, cgutils.int32_t(0))

    return vector.element(vector), lower


@intrinsic
def pointer(_: Any, address: Any, element: Any) -> Any:
    """The memory at `address`, which the caller keeps alive."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(element.instance_type)(types.int64, element), lower


@intrinsic
def line_start(_: Any, array: Any) -> Any:
    """The first address in an array from which vectors do not straddle cache lines."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        whole = ir.IntType(64)
        address = builder.ptrtoint(context.make_array(array)(context, builder, *values).data, whole)
        return builder.and_(builder.add(address, whole(LINE - 1)), whole(-LINE))

    return types.int64(array), lower


@intrinsic
def view(_: Any, vector: Any, element: Any) -> Any:
    """The same bits as elements of another type."""
    new = element.instance_type
    result = Vector(new, vector.width * vector.element.bitwidth // new.bitwidth)
    return result(vector, element), lambda c, b, _, v: b.bitcast(v[0], c.get_value_type(result))


def _wide_pairs(builder: Any, left: Any, right: Any, widen_left: Any) -> Any:
    """`left * right` in 32 bits with neighbours added, spelt as LLVM finds x86's instructions."""
    wide = ir.VectorType(cgutils.int32_t, left.type.count // 2)

    def product(parity: int) -> Any:
        half = wide(list(range(parity, left.type.count, 2)))
        ours, theirs = (builder.shuffle_vector(vector, vector, half) for vector in (left, right))
        return builder.mul(widen_left(ours, wide), builder.sext(theirs, wide))

    return builder.add(product(0), product(1))


@intrinsic
def word_pair_products(_: Any, left: Any, right: Any) -> Any:
    """`left * right` with neighbours added, for a power of two of 16-bit integers, from 16."""
    result = Vector(types.int32, left.width // 2)

    def lower(context: Any, builder: Any, _: Any, vectors: Any) -> Any:
        if "+avx2" not in context.codegen().magic_tuple()[2]:
            return _wide_pairs(builder, vectors[0], vectors[1], builder.sext)

        # LLVM misses this instruction when one side repeats a pair, so it is named.
        def lanes(first: int, count: int) -> Any:
            return ir.VectorType(cgutils.int32_t, count)(list(range(first, first + count)))

        words = ir.VectorType(ir.IntType(16), 16)
        kind = ir.FunctionType(ir.VectorType(cgutils.int32_t, 8), [words, words])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.wd")
        sums = [
            builder.call(function, [builder.shuffle_vector(v, v, lanes(at, 16)) for v in vectors])
            for at in range(0, left.width, 16)
        ]
        while len(sums) > 1:
            both = lanes(0, 2 * sums[0].type.count)
            sums = [
                builder.shuffle_vector(*sums[at : at + 2], both) for at in range(0, len(sums), 2)
            ]
        return sums[0]

    return result(left, right), lower


@intrinsic
def pair_products(_: Any, values: Any, weights: Any) -> Any:
    """`values * weights` with neighbours added, for bytes; weights are at most 64."""
    result = Vector(types.uint16, values.width // 2)

    def lower(context: Any, builder: Any, _: Any, vectors: Any) -> Any:
        narrow = context.get_value_type(result)
        wide = ir.VectorType(cgutils.int32_t, result.width)
        if "+ssse3" not in context.codegen().magic_tuple()[2]:
            halves = [wide(list(range(parity, values.width, 2))) for parity in (0, 1)]
            long = ir.VectorType(narrow.element, values.width)
            products = builder.mul(*(builder.zext(vector, long) for vector in vectors))
            return builder.add(*(builder.shuffle_vector(products, products, h) for h in halves))
        sums = _wide_pairs(builder, vectors[0], vectors[1], builder.zext)
        for name, edge in (("smin", 32767), ("smax", -32768)):  # which never act, but x86 has them
            sums = _call(builder, name, wide, sums, wide([edge] * result.width))
        return builder.trunc(sums, narrow)

    return result(values, weights), lower


@intrinsic
def any_at_most(_: Any, left: Any, right: Any) -> Any:
    """Whether any float of `left` is at most its counterpart."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _call(
            builder, "vector.reduce.or", ir.IntType(1), builder.fcmp_ordered("<=", *values)
        )

    return types.boolean(left, right), lower


@intrinsic
def prefetch(_: Any, memory: Any, index: Any) -> Any:
    """Start to read the cache line of `memory[index]`, which need not exist."""

    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        line = builder.bitcast(builder.gep(values[0], [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [line.type] + [cgutils.int32_t] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [line, *map(cgutils.int32_t, (0, 2, 1))])  # read, L2, data

    return types.none(memory, types.intp), lower
