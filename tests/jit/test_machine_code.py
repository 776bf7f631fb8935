"""Compiled code on disk, tried on a tiny kernel beside a copy of `jit/`."""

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
from glscluster.jit.waiting import announcing_compilation
from glscluster.jit.tiny import advance
compiled = []
with announcing_compilation(lambda: compiled.append(1)):
    print(advance(100), "compiled" if compiled else "loaded")
"""
OTHER_PLATFORM = "import glscluster.jit.compiling as c; c.STORES_MACHINE_CODE = False"
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({0}, {0}))"

stored_here = pytest.mark.skipif(not compiling.STORES_MACHINE_CODE, reason="numba's cache is used")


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
        self.folder = folder
        self.kernels = folder / "glscluster" / "jit"
        self.kernels.mkdir(parents=True)
        for source in Path(compiling.__file__).parent.glob("*.py"):
            shutil.copy(source, self.kernels)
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


@stored_here
def test_a_damaged_file_is_compiled_again_and_mended(package):
    assert package.run() == "101 compiled"
    (path,) = package.stored
    whole = path.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:500] + bytes(500) + whole[1000:]):
        path.write_bytes(damaged)
        assert package.run() == "101 compiled"
    assert package.run("import sys; sys.modules['numba'] = None") == "101 loaded"


@stored_here
def test_an_edit_to_a_file_that_the_kernel_imports_counts_and_old_code_goes(package):
    package.run()
    package.edit(step=5)
    assert package.run() == "105 compiled"
    assert len(package.stored) == 1


@stored_here
@pytest.mark.parametrize("room", [0, 500])
def test_a_full_disk_never_gives_stale_code(package, room):
    package.run()
    package.edit(factor=2)
    assert package.run(FULL_DISK.format(room)) == "102 compiled"
    assert package.run() == "102 compiled"


@stored_here
def test_code_for_another_processor_is_not_run(package):
    package.run()
    other = "import llvmlite.binding as llvm; llvm.get_host_cpu_name = lambda: 'x86-64'"
    assert package.run(other) == "101 compiled"
    assert package.run() == "101 loaded"


@pytest.mark.parametrize(
    ("first", "variables"), [(OTHER_PLATFORM, {}), ("", {"NUMBA_CPU_NAME": "generic"})]
)
def test_on_other_platforms_and_with_its_settings_numbas_own_cache_serves(
    package, first, variables
):
    assert [package.run(first, **variables) for _ in range(2)] == ["101 compiled", "101 loaded"]
    assert {path.suffix for path in package.stored} == {".nbi", ".nbc"}


@stored_here
def test_if_no_entry_can_be_made_numbas_own_cache_serves(package):
    without = "import numba; del numba.cfunc"
    assert [package.run(without) for _ in range(2)] == ["101 compiled", "101 loaded"]


@stored_here
def test_the_users_cache_serves_a_read_only_installation(package, tmp_path):
    (package.kernels / "__pycache__").touch()
    home = {"XDG_CACHE_HOME": str(tmp_path / "home")}
    assert [package.run(**home) for _ in range(2)] == ["101 compiled", "101 loaded"]


@pytest.mark.parametrize("first", ["", OTHER_PLATFORM])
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


@stored_here
def test_no_picture_command_needs_numba_once_it_has_run(tmp_path):
    code = """
import sys
from glscluster.cli import main
for command in ("cluster", "classify", "segment", "quantize"):
    assert not main([command, "sample_images/cat.png", "-o", f"{folder}/{{command}}"])
print("numba" in sys.modules)
"""
    cache = {name: value for name, value in os.environ.items() if name == "NUMBA_CACHE_DIR"}
    for run in ("first", "second"):
        printed = python(code.format(folder=tmp_path / run), ROOT, **cache)
        if printed.endswith("False"):
            return
    pytest.fail("numba was imported")
