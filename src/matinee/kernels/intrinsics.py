"""The LLVM code behind `vectors.py`, from which kernels import these."""

# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator, misc"
import operator

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

from matinee.kernels.vectors import LANES, padded

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR, _BYTES = ir.VectorType(_FLOAT, LANES), ir.VectorType(ir.IntType(8), 4 * LANES)
_FAST = ("reassoc", "contract")


register_jitable(padded)  # Kernels may call it too.


class _VectorType(types.Type):
    pass


_vector = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _is_table(kind):
    return isinstance(kind, types.Array) and (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


def _address(context, builder, signature, args):
    """A pointer to `table[row, at]`, the first three arguments."""
    table = context.make_array(signature.args[0])(context, builder, args[0])
    start = builder.mul(args[1], builder.extract_value(table.shape, 1))
    return builder.bitcast(builder.gep(builder.gep(table.data, [start]), [args[2]]), _VECTOR.as_pointer())


def _call(builder, name, result, *args, **flags):
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args, **flags)


@intrinsic
def zeros(_):
    return _vector(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def load(_, table, row, at):
    def emit(context, builder, signature, args):
        return builder.load(_address(context, builder, signature, args), align=4, typ=_VECTOR)

    return (_vector(table, types.intp, types.intp), emit) if _is_table(table) else None


@intrinsic
def store(_, table, row, at, vector):
    def emit(context, builder, signature, args):
        builder.store(args[3], _address(context, builder, signature, args), align=4)

    return (types.void(table, types.intp, types.intp, _vector), emit) if _is_table(table) else None


def _emit_prefetch(builder, address):
    read, keep_close, data = _INT(0), _INT(3), _INT(1)
    byte = builder.bitcast(address, ir.IntType(8).as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, read, keep_close, data)


@intrinsic
def prefetch(_, table, row, at):
    """Start fetching a vector that will soon be loaded."""

    def emit(context, builder, signature, args):
        _emit_prefetch(builder, _address(context, builder, signature, args))

    return (types.void(table, types.intp, types.intp), emit) if _is_table(table) else None


@intrinsic
def prefetch_entry(_, array, at):
    """The same for `array[at]` and its cache line, in a flat array of any type. Past the end it does no harm."""

    def emit(context, builder, signature, args):
        _emit_prefetch(builder, builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]]))

    return types.void(array, types.intp), emit


@intrinsic
def total(_, vector):
    """The sum of the lanes."""

    def emit(context, builder, signature, args):
        return _call(builder, f"llvm.vector.reduce.fadd.v{LANES}f32", _FLOAT, _FLOAT(-0.0), args[0], fastmath=_FAST)

    return types.float32(_vector), emit


@intrinsic
def magnitude(_, vector):
    def emit(context, builder, signature, args):
        return _call(builder, f"llvm.fabs.v{LANES}f32", _VECTOR, args[0])

    return _vector(_vector), emit


@intrinsic
def add_bytes(_, left, right):
    """The sum of two vectors that are each taken as 64 bytes."""

    def emit(context, builder, signature, args):
        return builder.bitcast(builder.add(*(builder.bitcast(arg, _BYTES) for arg in args)), _VECTOR)

    return _vector(_vector, _vector), emit


@intrinsic
def widen(_, vector):
    """The 64 bytes of a vector, as four vectors of floats."""

    def emit(context, builder, signature, args):
        whole = builder.bitcast(args[0], _BYTES)
        lanes = (ir.VectorType(_INT, LANES)([*range(at, at + LANES)]) for at in range(0, 4 * LANES, LANES))
        parts = [builder.uitofp(builder.shuffle_vector(whole, whole, some), _VECTOR) for some in lanes]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_vector, 4)(_vector), emit


@intrinsic
def lowest_bit(_, word):
    """The position of the lowest bit that is set in a word other than 0."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(1))


@intrinsic
def add_two(_, table, row, at, first, second):
    """Add two numbers to two neighboring cells, in one instruction."""

    def emit(context, builder, signature, args):
        two = ir.VectorType(_FLOAT, 2)
        cells = builder.bitcast(_address(context, builder, signature, args), two.as_pointer())
        terms = builder.insert_element(builder.insert_element(two(None), args[3], _INT(0)), args[4], _INT(1))
        builder.store(builder.fadd(builder.load(cells, align=4, typ=two), terms), cells, align=4)

    return (types.void(table, types.intp, types.intp, types.float32, types.float32), emit) if _is_table(table) else None


def _define(instruction, *operations):
    def emit(context, builder, signature, args):
        left, right = args
        if signature.args[1] != _vector:  # Copy the number into every lane.
            first = builder.insert_element(ir.Constant(_VECTOR, None), right, _INT(0))
            right = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT, LANES), None))
        return getattr(builder, instruction)(left, right, flags=_FAST)

    def typer(left, right):
        return _vector if left == _vector and right in (_vector, types.float32) else None

    for operation in operations:
        type_callable(operation)(lambda _: typer)
        lower_builtin(operation, _VectorType, types.Any)(emit)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
