"""The vector instructions that each function of `lanes.py` becomes in a kernel."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from glscluster.jit.lanes import (
    BLOCK,
    GROUP,
    absolute,
    as_float64,
    bits,
    count_bits,
    fold,
    group,
    least,
    lowest_bit,
    minimum,
    prefetch,
    repeated,
    row,
    sqrt,
    store,
    total,
    where,
)

_INT = ir.IntType(32)
_FAST_MATH = ("contract", "reassoc", "nsz")


class LanesType(types.Type):
    """numba's type for `count` numbers of one `dtype` in vector registers."""

    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype = dtype
        self.count = count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(LanesType)
class _VectorModel(models.PrimitiveModel):
    """Tells numba to hold `LanesType` as an LLVM vector."""

    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


class _Call:
    """One use of an operation in a kernel: its arguments, and the means to emit its code."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context = context
        self.builder = builder
        self.values = values
        self.kinds = signature.args
        self.result = signature.return_type

    def lanes(self, position: int, kind: LanesType) -> Any:
        """Return an argument as a vector of this `kind`; a plain number fills every lane."""
        if isinstance(self.kinds[position], LanesType):
            return self.values[position]
        number = self.context.cast(
            self.builder, self.values[position], self.kinds[position], kind.dtype
        )
        empty = ir.Constant(self.context.get_value_type(kind), None)
        return self.pick(self.builder.insert_element(empty, number, _INT(0)), [0] * kind.count)

    def pick(self, vector: Any, lanes: Any) -> Any:
        """Return a vector of these lanes of `vector`."""
        chosen = ir.Constant(ir.VectorType(_INT, len(lanes)), list(lanes))
        return self.builder.shuffle_vector(vector, vector, chosen)

    def halve(self, vector: Any, count: int, combine: Callable[[Any, Any], Any]) -> Any:
        """Combine the upper and lower halves until `count` lanes are left."""
        while vector.type.count > count:
            half = vector.type.count // 2
            lower = self.pick(vector, range(half))
            upper = self.pick(vector, range(half, 2 * half))
            vector = combine(lower, upper)
        return vector

    def address(self, first_index: int, kind: LanesType) -> Any:
        """Return a pointer into the array in argument 0, indexed from argument `first_index` on."""
        index = [
            self.context.cast(self.builder, value, given, types.intp)
            for value, given in list(zip(self.values, self.kinds, strict=True))[first_index:]
        ]
        index += [self.context.get_constant(types.intp, 0)] * (self.kinds[0].ndim - len(index))
        array = self.context.make_array(self.kinds[0])(self.context, self.builder, self.values[0])
        element = cgutils.get_item_pointer(self.context, self.builder, self.kinds[0], array, index)
        return self.builder.bitcast(element, self.context.get_value_type(kind).as_pointer())

    def add(self, one: Any, other: Any) -> Any:
        return self.builder.fadd(one, other, flags=_FAST_MATH)

    def minimum(self, one: Any, other: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered("<", one, other), one, other)

    def builtin(self, name: str) -> Any:
        """Call one of LLVM's vector functions on the first argument."""
        vector = self.values[0].type
        full_name = f"llvm.{name}.v{vector.count}f{self.kinds[0].dtype.bitwidth}"
        declared = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(vector, [vector]), full_name
        )
        return self.builder.call(declared, [self.values[0]])


def define_lanes() -> None:
    """Tell numba how to compile each function of `lanes.py`, and operators on their results."""
    _define_load(row, BLOCK)
    _define_load(group, GROUP)
    _define(store, lambda array, values, one=None, two=None, three=None: types.void, _emit_store)
    _define(prefetch, lambda array, one=None, two=None: types.void, _emit_prefetch)
    _define(
        repeated,
        lambda like, number: LanesType(number if number == types.int32 else like.dtype, like.count),
        lambda call: call.lanes(1, call.result),
    )
    _define(
        where,
        lambda mask, chosen, otherwise: _first_lanes_type(chosen, otherwise),
        lambda call: call.builder.select(
            call.values[0], call.lanes(1, call.result), call.lanes(2, call.result)
        ),
    )
    _define(
        minimum,
        lambda one, other: one,
        lambda call: call.minimum(call.values[0], call.lanes(1, call.result)),
    )
    _define(sqrt, lambda values: values, lambda call: call.builtin("sqrt"))
    _define(absolute, lambda values: values, lambda call: call.builtin("fabs"))
    _define(
        as_float64,
        lambda values: LanesType(types.float64, values.count),
        # llvmlite emits nothing for a value that already has the type.
        lambda call: call.builder.fpext(call.values[0], call.context.get_value_type(call.result)),
    )
    _define(
        fold,
        lambda values: LanesType(values.dtype, GROUP),
        lambda call: call.halve(call.values[0], GROUP, call.add),
    )
    _define(
        total,
        lambda values: values.dtype,
        lambda call: call.builder.extract_element(call.halve(call.values[0], 1, call.add), _INT(0)),
    )
    _define(
        least,
        lambda values: values.dtype,
        lambda call: call.builder.extract_element(
            call.halve(call.values[0], 1, call.minimum), _INT(0)
        ),
    )
    _define(bits, lambda mask: types.uint64, _emit_bits)
    _define(
        lowest_bit,
        lambda word: types.int64,
        lambda call: call.builder.cttz(call.values[0], cgutils.false_bit),
    )
    _define(count_bits, lambda word: types.int64, lambda call: call.builder.ctpop(call.values[0]))
    _define_operators()


def _define(
    function: Any,
    result: Callable[..., Any],
    emit: Callable[[_Call], Any],
    *patterns: tuple[Any, ...],
) -> None:
    """Tell numba how to compile calls of a function.

    `result` gives the result's type from those of the arguments, `emit` writes the instructions,
    and `patterns` limit the argument types to which this applies.
    """
    type_callable(function)(lambda _: result)
    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(lambda *call: emit(_Call(*call)))


def _define_load(function: Any, count: int) -> None:
    """Tell numba how to compile a function that loads `count` lanes from an array."""
    _define(
        function,
        lambda array, one=None, two=None, three=None: LanesType(array.dtype, count),
        lambda call: call.builder.load(call.address(1, call.result), align=1),
    )


def _first_lanes_type(*kinds: Any) -> LanesType | None:
    """Return the first of these types that is a `LanesType`, if any."""
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _emit_store(call: _Call) -> Any:
    call.builder.store(call.values[1], call.address(2, call.kinds[1]), align=1)
    return call.context.get_dummy_value()


def _emit_prefetch(call: _Call) -> Any:
    address = call.address(1, LanesType(types.uint8, 1))
    signature = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    declared = cgutils.get_or_insert_function(call.builder.module, signature, "llvm.prefetch.p0")
    call.builder.call(declared, [address, _INT(0), _INT(3), _INT(1)])  # Data to read, and to keep.
    return call.context.get_dummy_value()


def _emit_bits(call: _Call) -> Any:
    packed = call.builder.bitcast(call.values[0], ir.IntType(call.kinds[0].count))
    return call.builder.zext(packed, ir.IntType(64))


def _define_operators() -> None:
    """Tell numba how to compile arithmetic and comparisons on lanes, or on lanes and a number."""

    def define(function: Any, emit: Callable[..., Any], *, compares: bool = False) -> None:
        def result(one: Any, other: Any) -> LanesType | None:
            kind = _first_lanes_type(one, other)
            return LanesType(types.boolean, kind.count) if kind and compares else kind

        def emit_on_lanes(call: _Call) -> Any:
            kind: Any = _first_lanes_type(*call.kinds)
            return emit(call.builder, call.lanes(0, kind), call.lanes(1, kind))

        mixed = (LanesType, types.Number), (types.Number, LanesType)
        _define(function, result, emit_on_lanes, (LanesType, LanesType), *mixed)

    def arithmetic(name: str) -> Callable[..., Any]:
        return lambda builder, one, other: getattr(builder, name)(one, other, flags=_FAST_MATH)

    def comparison(symbol: str) -> Callable[..., Any]:
        def emit(builder: Any, one: Any, other: Any) -> Any:
            compare = builder.icmp_signed if one.type.element == _INT else builder.fcmp_ordered
            return compare(symbol, one, other)

        return emit

    instructions = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
    for name, instruction in instructions.items():
        define(getattr(operator, name), arithmetic(instruction))
        define(getattr(operator, f"i{name}"), arithmetic(instruction))
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "eq": "==", "ne": "!="}.items():
        define(getattr(operator, name), comparison(symbol), compares=True)
