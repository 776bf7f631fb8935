"""Compiled code on disk, tried on a tiny kernel beside copies of `compiling.py` and `cache.py`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from glscluster.jit import compiling
from tests.samples import ROOT

KERNEL = """
from glscluster.jit.compiling import kernel
from glscluster.jit.step import STEP

@kernel
def advance(x):
    return x + STEP * {factor}
"""
CALL = """
from glscluster.jit.compiling import announcing_compilation
from glscluster.jit.tiny import advance
compiled = []
with announcing_compilation(lambda: compiled.append(1)):
    print(advance(100), "compiled" if compiled else "loaded")
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"


def python(code, folder, **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    variables = inherited | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Package:
    def __init__(self, folder):
        self.folder, self.kernels = folder, folder / "glscluster" / "jit"
        self.kernels.mkdir(parents=True)
        for name in ("compiling.py", "cache.py", "__init__.py"):
            shutil.copy(Path(compiling.__file__).with_name(name), self.kernels)
        (self.kernels.parent / "__init__.py").touch()
        self.edit()

    def edit(self, factor=1, step=1):
        (self.kernels / "tiny.py").write_text(KERNEL.format(factor=factor))
        (self.kernels / "step.py").write_text(f"STEP = {step}")

    def run(self, first="", **variables):
        return python(first + CALL, self.folder, **variables)

    @property
    def stored(self):
        return list(self.kernels.glob("__pycache__/*"))


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


def test_a_damaged_file_is_compiled_again_and_mended(package):
    assert package.run() == "101 compiled"
    (path,) = package.stored
    whole = path.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:500] + bytes(500) + whole[1000:]):
        path.write_bytes(damaged)
        assert package.run() == "101 compiled"
    assert package.run() == "101 loaded"


def test_an_edit_to_a_file_that_the_kernel_imports_counts_and_old_code_goes(package):
    package.run()
    package.edit(step=5)
    assert package.run() == "105 compiled"
    assert len(package.stored) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("room", [0, 2000])
def test_a_full_disk_never_gives_stale_code(package, room):
    package.run()
    package.edit(factor=2)
    assert package.run(FULL_DISK.format(room)) == "102 compiled"
    assert package.run() == "102 compiled"


def test_without_numbas_internals_its_own_cache_serves(package):
    without = "import numba.core.caching; del numba.core.caching.CompileResultCacheImpl"
    assert [package.run(without) for _ in range(2)] == ["101 compiled", "101 loaded"]
    assert {path.suffix for path in package.stored} == {".nbi", ".nbc"}


@pytest.mark.parametrize("first", ["", "import sys; sys.modules['glscluster.jit.cache'] = None"])
def test_no_folder_can_be_written(package, first):
    # A file in the folder's place stops even root.
    blocked = package.kernels / "__pycache__"
    blocked.touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked / "cache"))
    assert package.run(first, **nowhere) == "101 compiled"


def test_the_whole_method_runs_as_plain_python():
    code = """
import numpy as np, glscluster
from tests.samples import BLUE, GREEN, RED, stripes
print(*glscluster.cluster(stripes(RED, GREEN, BLUE)).centers.ravel())
rows = np.arange(12.0).reshape(-1, 1).repeat(5, axis=1) % 6 + np.arange(12)[:, None] // 6 * 100
print(*glscluster.GLSKMeans(2, 0).fit(rows).cluster_centers_[:, 0])
"""
    printed = python(code, ROOT, NUMBA_DISABLE_JIT="1")
    expected = [20, 40, 200, 220, 30, 30, 30, 200, 60, 2.5, 102.5]
    assert np.array(printed.split(), float).tolist() == expected
