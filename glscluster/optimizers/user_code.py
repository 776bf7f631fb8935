"""Loading a user's file or module, and giving each run of their code the same surroundings."""

import atexit
import functools
import hashlib
import importlib
import random
import sys
import threading
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from glscluster.errors import GlsclusterError, OptionError, one_line, printable
from glscluster.parallel.processes import quick_exit

PACKAGE_FOLDER = Path(__file__).parents[1]

# The import path and the global random generators belong to the whole process.
_one_at_a_time = threading.RLock()


@dataclass(frozen=True)
class UserCode:
    """A file or module that holds optimisers, in a form that can be sent to another process."""

    name: str  # Of the file, or of the module.
    folder: Path  # Where its helper modules lie.
    text: bytes | None = field(repr=False)  # A file's, so that a worker need not see the file.
    # Each call that names the code loads it afresh, since a helper may have been edited.
    call: uuid.UUID = field(default_factory=uuid.uuid4, repr=False)

    def module(self) -> ModuleType:
        """Return the code as a module. Each process loads it once."""
        with _one_at_a_time:
            return _load(self)[0]

    def digest(self) -> str:
        """Return a hash of its text, and of the helpers that it has imported from its folder."""
        module, helpers = _load(self)
        files = {getattr(each, "__file__", None) for each in (module, *helpers.values())}
        paths = [Path(file) for file in files if file]
        texts = [path.read_bytes().replace(b"\r\n", b"\n") for path in paths if path.is_file()]
        return hashlib.sha256(b"\0".join(sorted(texts))).hexdigest()


@contextmanager
def running(code: UserCode | None, seed: int) -> Iterator[None]:
    """Run a user's optimiser alone, with the global generators seeded and its helpers at hand."""
    with seeded_globals(seed):
        if code is None:
            yield
        else:
            with _importing_from(code.folder, _load(code)[1]):
                yield


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Hold NumPy's and Python's global random generators, seeded, and restore them afterwards."""
    import numpy as np

    with _one_at_a_time:
        numpy_state = np.random.get_state(legacy=False)  # noqa: NPY002
        python_state = random.getstate()
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn whatever goes wrong while the code of this name is imported into an `OptionError`."""
    try:
        with redirect_stdout(sys.stderr):  # Standard output is for results.
            yield
    except (Exception, SystemExit) as error:
        raise OptionError(
            f"{printable(name)} cannot be loaded: {describe_failure(error)}"
        ) from error


def describe_failure(error: BaseException) -> str:
    """Return one line on an error in a user's code, and the last line of it that was reached."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<frozen")
        and "importlib" not in frame.filename
        and PACKAGE_FOLDER not in Path(frame.filename).parents
    ]
    outside_libraries = [frame for frame in frames if "-packages" not in frame.filename]
    text = one_line(error)
    if not isinstance(error, GlsclusterError):
        text = f"{type(error).__name__}: {text}"
    if frames:
        last = (outside_libraries or frames)[-1]
        text += f" ({printable(Path(last.filename).name)}, line {last.lineno})"
    return text


@functools.lru_cache(maxsize=256)
def _load(code: UserCode) -> tuple[ModuleType, dict[str, ModuleType]]:
    """Return the code as a module, and by name the modules that it imported from its folder."""
    helpers: dict[str, ModuleType] = {}
    importlib.invalidate_caches()
    atexit.unregister(quick_exit)  # The code may count on Python to close its files.
    with seeded_globals(0), loading(code.name), _importing_from(code.folder, helpers):
        if code.text is None:
            return importlib.import_module(code.name), helpers
        module = ModuleType(f"glscluster_plugin_{Path(code.name).stem}")
        module.__file__ = str(code.folder / code.name)
        helpers[module.__name__] = module
        sys.modules[module.__name__] = module  # Dataclasses look for it there.
        exec(compile(code.text, module.__file__, "exec"), vars(module))
        return module, helpers


@contextmanager
def _importing_from(folder: Path, helpers: dict[str, ModuleType]) -> Iterator[None]:
    """Let `import` find the modules in `folder`, and afterwards move those into `helpers`.

    They do not stay in `sys.modules`, because two optimisers may have helpers of one name.
    """
    before = sys.modules.copy()
    sys.modules.update(helpers)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        imported = sys.modules.copy().keys() - before.keys()
        helpers |= {name: sys.modules[name] for name in imported if _lies_in(folder, name)}
        sys.path.remove(str(folder))
        for name in helpers:
            sys.modules.pop(name, None)
        sys.modules.update({name: before[name] for name in helpers if name in before})


def _lies_in(folder: Path, name: str) -> bool:
    """Return whether the imported module of this name was found in `folder`."""
    top_name = name.partition(".")[0]
    spec = getattr(sys.modules.get(top_name), "__spec__", None)
    if spec is None or top_name == "glscluster":
        return False
    places = spec.submodule_search_locations or [spec.origin or ""]
    return any(Path(place).parent == folder for place in places)
