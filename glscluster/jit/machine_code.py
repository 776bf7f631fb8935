"""A kernel's machine code on disk, which later runs load without importing numba.

Each file holds a kernel as numba compiled it for one set of argument types, and an entry point
that makes it a built-in function of Python. The entry point checks every argument of every call.
The file's name says which sources, compiler and processor it was made for, and a checksum says
that it is whole.
"""

import ctypes
import functools
import hashlib
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir

Call = Callable[..., Any]

CHECKSUM_BYTES = 32
PACKAGES = Path(__file__).parents[2]
KERNEL_IMPORT = re.compile(r"from (glscluster[\w.]*\.(?:kernels|jit)[\w.]*) import")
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


def describe(value: Any) -> str:
    """Return all that compiled code assumes of an argument, with a "?" if it cannot be passed."""
    name = type(value).__name__
    if isinstance(value, tuple):
        return f"{name}({', '.join(map(describe, value))})"
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.dtype.isnative:
        return f"{name}[{value.dtype.num} {value.ndim} {value.flags.num & _flag_mask(value)}]"
    if isinstance(value, int) and value.bit_length() > 63:
        return "?"
    return name if isinstance(value, SCALARS) else "?"


def load(function: Call, description: str) -> bytes | None:
    """Return the stored code of `function` for such arguments, or `None` if none is whole."""
    for path in _paths(function, description):
        with suppress(OSError):
            stored = path.read_bytes()
            if hashlib.sha256(stored[CHECKSUM_BYTES:]).digest() == stored[:CHECKSUM_BYTES]:
                return stored[CHECKSUM_BYTES:]
    return None


def save(function: Call, description: str, code: bytes) -> None:
    """Store code in the first folder that takes it, and delete what came from other sources."""
    for path in _paths(function, description):
        with suppress(OSError):  # A full or read-only disk is no reason to lose the result.
            path.parent.mkdir(parents=True, exist_ok=True)
            module, name, sources, *_ = path.name.split(".")
            for earlier in path.parent.glob(f"{module}.{name}.*.kernel"):
                if sources not in earlier.name:
                    earlier.unlink(missing_ok=True)
            unfinished = path.with_suffix(f".{os.getpid()}.kernel")
            unfinished.write_bytes(hashlib.sha256(code).digest() + code)
            unfinished.replace(path)
            return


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

    kinds = tuple(map(numba.typeof, arguments))
    dispatcher.compile(kinds)
    try:
        return _object_code(dispatcher, kinds, arguments)
    except MemoryError:
        raise
    except Exception:  # Such as from a change in numba, which can still run the kernel itself.
        return b""


def _object_code(dispatcher: Any, kinds: tuple, arguments: tuple) -> bytes:
    """Return the object code of a compiled function, and of an entry for arguments like these."""
    import numba

    (signature,) = (each for each in dispatcher.nopython_signatures if each.args == kinds)
    source = dispatcher.inspect_llvm(kinds)
    if "numba.dynamic.globals" in source:  # It holds addresses in this process.
        return b""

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
    """Writes the C function `entry(bound, given)`, for the `bound` tuple that `link` makes."""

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

    def read_items(self, given: Any, kinds: Any, examples: tuple) -> list[Any]:
        """Return the native value of each item of a tuple, which must be like the `examples`."""
        self.require(self.python.tuple_size(given), WORD(len(examples)))
        values = []
        for position, (kind, example) in enumerate(zip(kinds, examples, strict=True)):
            item = self.python.tuple_getitem(given, position)
            self.require(self.field(item, OBJECT, "type"), next(self.bound))
            if isinstance(example, tuple):
                items = self.read_items(item, kind, example)
                values.append(self.context.make_tuple(self.builder, kind, items))
            elif isinstance(example, np.ndarray):
                values.append(self.read_array(item, kind, example))
            else:
                native = self.python.to_native_value(kind, item)
                self.require(native.is_error, native.is_error.type(False))
                values.append(native.value)
        return values

    def read_array(self, given: Any, kind: Any, example: np.ndarray) -> Any:
        """Return the native value of an array, which must be like the `example`."""
        builder = self.builder
        dtype = self.field(given, ARRAY, "dtype")
        mask = _flag_mask(example)
        flags = builder.and_(self.field(given, ARRAY, "flags"), INT(mask))
        self.require(flags, INT(example.flags.num & mask))
        self.require(self.field(given, ARRAY, "ndim"), INT(example.ndim))
        self.require(self.field(dtype, DTYPE, "char"), BYTE(ord(example.dtype.char)))
        self.require(self.field(dtype, DTYPE, "byteorder"), BYTE(ord(">")), "!=")
        array = self.context.make_array(kind)(self.context, builder)
        array.data = builder.bitcast(self.field(given, ARRAY, "data"), array.data.type)
        array.shape, array.strides = (
            builder.load(
                builder.bitcast(self.field(given, ARRAY, name), array.shape.type.as_pointer())
            )
            for name in ("shape", "strides")
        )
        lengths = (builder.extract_value(array.shape, axis) for axis in range(example.ndim))
        array.nitems = functools.reduce(builder.mul, lengths, WORD(1))
        array.itemsize = WORD(example.itemsize)
        return array._getvalue()  # Public, in spite of its name.

    def field(self, address: Any, layout: dict[str, Any], name: str) -> Any:
        """Load a field of the C structure at `address`."""
        start = self.builder.bitcast(address, ir.LiteralStructType(layout.values()).as_pointer())
        return self.builder.load(self.builder.gep(start, [INT(0), INT(list(layout).index(name))]))

    def require(self, found: Any, expected: Any, relation: str = "==") -> None:
        """Refuse the call unless two values are so related."""
        passed = self.builder.append_basic_block()
        holds = self.builder.icmp_unsigned(relation, found, expected)
        self.builder.cbranch(holds, passed, self.refusal)
        self.builder.position_at_end(passed)


def _flag_mask(array: np.ndarray) -> int:
    """Return the flags that decide how code may index this array, and whether it may write."""
    return C_ORDER | WRITEABLE if array.flags.c_contiguous else C_ORDER | F_ORDER | WRITEABLE


def _flattened(values: tuple) -> Iterator[Any]:
    """Yield each value, and after a tuple its items, in the order that the entry reads them."""
    for value in values:
        yield value
        if isinstance(value, tuple):
            yield from _flattened(value)


def _paths(function: Call, description: str) -> Iterator[Path]:
    """Yield where the code may lie: in `NUMBA_CACHE_DIR`, or by its source or in the home."""
    source = Path(function.__code__.co_filename)
    if not source.is_file():  # Nothing would tell that it has changed.
        return
    variant = _digest(description, _processor(), sys.implementation.cache_tag)
    name = f"{source.stem}.{function.__name__}.{_sources_digest(source)}.{variant}.kernel"
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if not chosen:
        yield source.parent / "__pycache__" / name
    users = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    yield Path(chosen or f"{users}/numba", f"glscluster_{_digest(source.parent)}", name)


@functools.cache
def _sources_digest(source: Path) -> str:
    """Return a digest of a kernel file, those that it imports from, and the libraries' versions."""
    text = source.read_text("utf-8")
    imported = (PACKAGES / f"{name.replace('.', '/')}.py" for name in KERNEL_IMPORT.findall(text))
    return _digest(llvmlite.__version__, np.__version__, text, *map(_sources_digest, imported))


def _digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:16]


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
