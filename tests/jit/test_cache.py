"""Compiled code on disk, tried on a tiny kernel beside a copy of `jit/`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from glscluster.jit import compiling
from glscluster.jit.cache import KERNEL_IMPORT
from tests.samples import ROOT

KERNEL = """
from glscluster.jit.compiling import kernel
from glscluster.jit.step import STEP

@kernel
def advance(x):
    return x + STEP * {factor}

@kernel
def first_of(pair):
    return pair.first
"""
CALL = """
from glscluster.jit.compiling import compilation
from glscluster.jit.tiny import advance
compiled = []
with compilation.announcing(lambda: compiled.append(1)):
    print(advance(100), "compiled" if compiled else "loaded")
"""
OTHER_PLATFORM = "import glscluster.jit.compiling as c; c.STORES_MACHINE_CODE = False\n"
WITHOUT_SCIPY = "import sys; sys.modules['scipy'] = None\n"  # numba starts sooner.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"

stored_here = pytest.mark.skipif(not compiling.STORES_MACHINE_CODE, reason="kernels need numba")


def python(code, folder, **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    variables = inherited | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Package:
    def __init__(self, folder, platform=""):
        self.folder = folder
        self.platform = platform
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
        return python(WITHOUT_SCIPY + self.platform + first + CALL, self.folder, **variables)

    @property
    def stored(self):
        return list(self.kernels.glob("__pycache__/*"))


@pytest.fixture(
    params=[pytest.param("", marks=stored_here), OTHER_PLATFORM], ids=["alone", "numba"]
)
def package(tmp_path, request):
    return Package(tmp_path, request.param)


def test_a_damaged_file_is_compiled_again_and_mended(package):
    assert package.run() == "101 compiled"
    (path,) = package.stored
    whole = path.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:500] + bytes(500) + whole[1000:]):
        path.write_bytes(damaged)
        assert package.run() == "101 compiled"
    # Loading takes neither numba's compiler nor, where machine code is stored, numba at all.
    needless = "numba.np.arraymath" if package.platform else "numba"
    assert package.run(f"import sys; sys.modules[{needless!r}] = None") == "101 loaded"


def test_an_edit_to_a_file_that_the_kernel_imports_counts_and_old_code_goes(package):
    upgrade = "import glscluster.jit.tiny as t; open(t.__file__[:-7] + 'step.py', 'w').write"
    assert package.run(f"{upgrade}('STEP = 5')") == "101 compiled"  # While the old code runs.
    assert package.run() == "105 compiled"
    assert len(package.stored) == 1


def test_a_full_disk_leaves_no_stale_code_and_no_part_of_a_file(package):
    package.run()
    package.edit(factor=2)
    assert package.run(FULL_DISK) == "102 compiled"
    assert package.stored == []


def test_code_for_another_processor_is_not_run(package):
    package.run()
    other = "import llvmlite.binding as llvm; llvm.get_host_cpu_name = lambda: 'generic'"
    assert package.run(other) == "101 compiled"
    assert len(package.stored) == 2


def test_code_for_a_named_tuple_with_other_fields_is_not_run(package):
    for fields, first in (("first second", 1), ("second first", 2)):
        pair = f"collections.namedtuple('Pair', {fields!r})"
        call = f"import collections, glscluster.jit.tiny as t; Pair = {pair}; p = Pair(1, 2)"
        assert package.run(f"{call}; print(t.first_of(p))").startswith(f"{first}\n")


def test_the_users_cache_serves_a_read_only_installation_and_none_is_needed(package, tmp_path):
    blocked = package.kernels / "__pycache__"
    blocked.touch()  # A file in the folder's place stops even root.
    home = str(tmp_path / "home")
    assert [package.run(XDG_CACHE_HOME=home) for _ in range(2)] == ["101 compiled", "101 loaded"]
    assert package.run(XDG_CACHE_HOME=str(blocked)) == "101 compiled"


def test_code_made_with_other_settings_of_numba_is_not_run(tmp_path):
    package = Package(tmp_path)
    outcomes = [package.run(NUMBA_BOUNDSCHECK=value) for value in "011"]
    assert outcomes == ["101 compiled", "101 compiled", "101 loaded"]


@stored_here
def test_if_no_entry_can_be_made_numba_runs_the_kernel(tmp_path):
    package = Package(tmp_path)
    without = "import numba; del numba.cfunc"
    assert [package.run(without) for _ in range(2)] == ["101 compiled", "101 loaded"]


def test_a_change_in_numbas_internals_only_means_compiling_again(tmp_path):
    package = Package(tmp_path, OTHER_PLATFORM)
    package.run()
    changed = "from numba.core.compiler import CompileResult as c; del c._rebuild, c._reduce"
    assert package.run(changed) == "101 compiled"


def test_a_kernel_file_imports_only_what_its_digest_follows():
    for path in (ROOT / "glscluster").rglob("*.py"):
        text = path.read_text("utf-8")
        if re.search(r"^@(kernel|inlined)$", text, re.MULTILINE):
            followed = KERNEL_IMPORT.findall(text)
            assert re.findall(r"(?:from|import) (glscluster\S*)", text) == followed, path
            assert all((ROOT / f"{name.replace('.', '/')}.py").is_file() for name in followed)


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
