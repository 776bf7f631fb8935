"""A kernel as machine code, which later runs load with llvmlite alone and so need no numba.

The code is the kernel as numba compiled it for one set of argument types, and an entry point that
makes it a built-in function of Python. The entry point checks every argument of every call.
"""

import ctypes
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

Call = Callable[..., Any]

SCALARS = (type(None), int, float, np.bool, np.integer, np.float32)

BYTE = ir.IntType(8)
INT = ir.IntType(32)
WORD = ir.IntType(64)
POINTER = BYTE.as_pointer()
# The first fields of C's PyObject, PyArrayObject and PyArray_Descr, and an array's flags.
OBJECT = {"references": WORD, "type": POINTER}
ARRAY = OBJECT | {"data": POINTER, "ndim": INT, "shape": POINTER, "strides": POINTER}
ARRAY |= {"base": POINTER, "dtype": POINTER, "flags": INT}
DTYPE = OBJECT | {"scalar": POINTER, "kind": BYTE, "char": BYTE, "byteorder": BYTE}
C_ORDER = 0x1
F_ORDER = 0x2
WRITEABLE = 0x400
# C's PyMethodDef, for a function that takes a tuple of arguments.
METHOD = """
@name = private constant [7 x i8] c"kernel\\00"
@method = constant {ptr, ptr, i32, ptr} {ptr @name, ptr @entry, i32 1, ptr null}
declare ptr @entry(ptr, ptr)
"""

_library_numbers = itertools.count()
_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def variant_for(arguments: tuple) -> str | None:
    """Return all that code for these arguments assumes, or `None` if one cannot be passed to it.

    That is the processor, the libraries' versions and the arguments' types.
    """
    types = [_describe(value) for value in _flattened(arguments)]
    if None in types:
        return None
    return repr((_processor(), llvmlite.__version__, np.__version__, types))


def link(code: bytes, arguments: tuple) -> Callable[[Call], Call]:
    """Load `code`, and return a decorator that makes a function run it on arguments like these.

    If the code is empty or needs numba's own run-time library, the decorator changes nothing.
    """
    linker = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    linker.export_symbol("method").export_symbol("kernel")
    try:
        library = linker.link(_engine(), f"kernel{next(_library_numbers)}")
    except RuntimeError:
        return lambda otherwise: otherwise
    library.detach()  # The code stays in memory until the process ends.
    bound = (library["kernel"], RuntimeError, *map(type, _flattened(arguments)))
    return lambda otherwise: _new_builtin(library["method"], (otherwise, *bound), None)


def emit(dispatcher: Any, arguments: tuple) -> bytes:
    """Compile a numba function for arguments like these; return it and its entry as object code.

    The code is empty if the function cannot run without numba.
    """
    import numba

    types = tuple(map(numba.typeof, arguments))
    dispatcher.compile(types)
    try:
        source = dispatcher.inspect_llvm(types)
        if "numba.dynamic.globals" in source:  # It holds addresses in this process.
            return b""
        (signature,) = (each for each in dispatcher.nopython_signatures if each.args == types)
        return _object_code(source, signature, arguments)
    except MemoryError:
        raise
    except Exception:  # Such as from a change in numba, which can still run the kernel itself.
        return b""


def _object_code(source: str, signature: Any, arguments: tuple) -> bytes:
    """Compile a kernel's LLVM `source` together with an entry for arguments like these."""
    import numba

    def write(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _EntryWriter(context, builder, *values).write(signature, arguments)

    entry_type = numba.types.voidptr(numba.types.voidptr, numba.types.voidptr)
    body = numba.extending.intrinsic(lambda _, bound, given: (entry_type, write))
    entry = numba.cfunc(entry_type)(lambda bound, given: body(bound, given))

    own_context = llvm.create_context()
    module = llvm.parse_assembly(source, own_context)
    defined = (each for each in module.functions if not each.is_declaration)
    (exported,) = (each for each in defined if each.linkage == llvm.Linkage.external)
    exported.name = "kernel"
    module.link_in(llvm.parse_assembly(entry.inspect_llvm(), own_context))
    module.get_function(entry.native_name).name = "entry"
    module.link_in(llvm.parse_assembly(METHOD, own_context))
    return _machine().emit_object(module)


class _EntryWriter:
    """Writes the C function `entry(bound, given)`, whose arguments are Python tuples.

    `given` holds the kernel's arguments. `bound` holds the function to call if they do not fit, the
    kernel's address, the type of error to raise, and the Python type of each argument.
    """

    def __init__(self, context: Any, builder: Any, bound: Any, given: Any) -> None:
        self.context = context
        self.builder = builder
        self.python = context.get_python_api(builder)
        self.bound = (self.python.tuple_getitem(bound, n) for n in itertools.count())
        self.given = given
        self.refusal = builder.append_basic_block("refusal")

    def write(self, signature: Any, arguments: tuple) -> Any:
        """Check and read the arguments, call the kernel without the GIL, and box its result."""
        builder = self.builder
        python = self.python
        convention = self.context.call_conv
        answer = builder.alloca(POINTER)
        end = builder.append_basic_block("end")
        otherwise = next(self.bound)
        with builder.goto_block(self.refusal):
            python.err_clear()
            builder.store(python.call(otherwise, self.given), answer)
            builder.branch(end)
        kernel_type = convention.get_function_type(signature.return_type, signature.args)
        kernel = builder.bitcast(python.long_as_voidptr(next(self.bound)), kernel_type.as_pointer())
        error_type = next(self.bound)
        values = self.read_items(self.given, signature.args, arguments)
        thread = python.save_thread()
        status, result = convention.call_function(
            builder, kernel, signature.return_type, signature.args, values
        )
        python.restore_thread(thread)
        with builder.if_else(status.is_error) as (failed, succeeded):
            with failed:
                python.err_set_string(error_type, "a kernel raised an exception")
                builder.store(POINTER(None), answer)
            with succeeded:
                builder.store(python.from_native_value(signature.return_type, result), answer)
        builder.branch(end)
        builder.position_at_end(end)
        return builder.load(answer)

    def read_items(self, given: Any, types: Any, examples: tuple) -> list[Any]:
        """Return the native value of each item of a tuple, which must be like the `examples`."""
        self.require(self.python.tuple_size(given), WORD(len(examples)))
        values = []
        for position, (numba_type, example) in enumerate(zip(types, examples, strict=True)):
            item = self.python.tuple_getitem(given, position)
            self.require(self.fields(item, OBJECT)["type"], next(self.bound))
            if isinstance(example, tuple):
                items = self.read_items(item, numba_type, example)
                values.append(self.context.make_tuple(self.builder, numba_type, items))
            elif isinstance(example, np.ndarray):
                values.append(self.read_array(item, numba_type, example))
            else:
                native = self.python.to_native_value(numba_type, item)
                self.require(native.is_error, native.is_error.type(False))
                values.append(native.value)
        return values

    def read_array(self, given: Any, numba_type: Any, example: np.ndarray) -> Any:
        """Return the native value of an array, which must be like the `example`."""
        builder = self.builder
        found = self.fields(given, ARRAY)
        dtype = self.fields(found["dtype"], DTYPE)
        mask = _flag_mask(example)
        self.require(builder.and_(found["flags"], INT(mask)), INT(example.flags.num & mask))
        self.require(found["ndim"], INT(example.ndim))
        self.require(dtype["char"], BYTE(ord(example.dtype.char)))
        self.require(dtype["byteorder"], BYTE(ord(">")), "!=")
        array = self.context.make_array(numba_type)(self.context, builder)
        array.data = builder.bitcast(found["data"], array.data.type)
        array.shape = shape = self.load(found["shape"], ir.ArrayType(WORD, example.ndim))
        array.strides = self.load(found["strides"], shape.type)
        lengths = (builder.extract_value(shape, axis) for axis in range(example.ndim))
        array.nitems = functools.reduce(builder.mul, lengths, WORD(1))
        array.itemsize = WORD(example.itemsize)
        return array._getvalue()  # Public, in spite of its name.

    def fields(self, address: Any, layout: dict[str, Any]) -> dict[str, Any]:
        """Load the C structure at `address`, and return its fields by name."""
        structure = self.load(address, ir.LiteralStructType(layout.values()))
        return {name: self.builder.extract_value(structure, n) for n, name in enumerate(layout)}

    def load(self, address: Any, llvm_type: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, llvm_type.as_pointer()))

    def require(self, found: Any, expected: Any, relation: str = "==") -> None:
        """Refuse the call unless two values are so related."""
        passed = self.builder.append_basic_block()
        holds = self.builder.icmp_unsigned(relation, found, expected)
        self.builder.cbranch(holds, passed, self.refusal)
        self.builder.position_at_end(passed)


def _describe(value: Any) -> tuple[Any, ...] | None:
    """Return what code assumes of a value, but not of a tuple's items, or `None` for no code."""
    name = type(value).__name__
    if isinstance(value, tuple):
        return name, len(value), getattr(value, "_fields", ())
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.dtype.isnative:
        return name, value.dtype.char, value.ndim, value.flags.num & _flag_mask(value)
    if isinstance(value, int) and value.bit_length() > 63:
        return None
    return (name,) if isinstance(value, SCALARS) else None


def _flag_mask(array: np.ndarray) -> int:
    """Return the flags that decide how code may index this array, and whether it may write."""
    return C_ORDER | WRITEABLE if array.flags.c_contiguous else C_ORDER | F_ORDER | WRITEABLE


def _flattened(values: tuple) -> Iterator[Any]:
    """Yield each value, and after a tuple its items, in the order that the entry reads them."""
    for value in values:
        yield value
        if isinstance(value, tuple):
            yield from _flattened(value)


@functools.cache
def _processor() -> tuple[str, str]:
    """Return this processor's name and features."""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _machine() -> Any:
    """Return a code generator for this processor, set as numba sets its own."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*_processor(), opt=3, reloc="static", jit=True)


@functools.cache
def _engine() -> Any:
    """Return the linker that puts object code into this process."""
    return llvm.create_lljit_compiler(_machine(), suppress_errors=True)
