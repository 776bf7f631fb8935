"""The files that GDAL looks for beside a raster."""

import os
from collections.abc import Iterator
from pathlib import Path

from glscluster.errors import InputError, printable

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# GDAL opens these with any driver, so one that is not what it seems could name an address.
RASTER_STARTS = {".msk": TIFF_STARTS, ".ovr": TIFF_STARTS, ".aux": (b"EHFA_HEADER_TAG\0",)}
# These can give a plain image a grid, a mask, no-data values, scales or overviews.
MAP_ENDINGS = (".aux.xml", ".msk", ".ovr", ".tab", ".rpb", "_rpc.txt")
OTHER_ENDINGS = (".aux", ".hdr", ".prj", ".xml", ".sta", ".stx", ".clr", ".rep", ".imd", ".rpc")


def has_map_sidecar(path: Path) -> bool:
    """Return whether a file beside `path` may make a map of it."""
    return any(_sidecars(path, (*MAP_ENDINGS, *_world_file_endings(path))))


def raw_header(path: Path) -> Path | None:
    """Return the `.hdr` file beside `path`, if there is one."""
    return next((found for found in _sidecars(path, (".hdr",)) if found != path), None)


def check_sidecars(path: Path) -> list[Path]:
    """Refuse any sidecar that could make GDAL wait on a pipe, or read from somewhere else.

    Returns the sidecars that are TIFFs, and theirs in turn, whose metadata is still to be checked.
    """
    tiffs = []
    for sidecar in _sidecars(path, (*MAP_ENDINGS, *OTHER_ENDINGS, *_world_file_endings(path))):
        if not sidecar.is_file():
            raise InputError(f"{printable(sidecar.name)}, beside it, is not a regular file")
        suffix = sidecar.suffix.lower()
        if suffix not in RASTER_STARTS:
            continue
        with sidecar.open("rb") as file:
            start = file.read(16)
        if suffix == ".aux" and start[:4].upper() != b"EHFA":
            continue  # GDAL itself passes over the .aux files of other programs, such as LaTeX's.
        if not start.startswith(RASTER_STARTS[suffix]):
            raise InputError(
                f"{printable(sidecar.name)}, beside it, holds no pixels of its own and may point "
                "to a network address; remove it"
            )
        if sidecar.stem == path.name:
            if start.startswith(TIFF_STARTS):
                tiffs.append(sidecar)
            tiffs += check_sidecars(sidecar)
    return tiffs


def _world_file_endings(path: Path) -> tuple[str, ...]:
    """Return the suffixes that its world file may have: .wld, .tifw and .tfw for a .tif."""
    suffix = path.suffix.lower()
    if not suffix:
        return (".wld",)
    return (".wld", f"{suffix}w", f"{suffix[:2]}{suffix[-1]}w")


def _sidecars(path: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    """Yield the files whose names are its name or its stem, and then an ending in either case."""
    whole = os.fspath(path)
    for start in dict.fromkeys((whole, whole.removesuffix(path.suffix))):
        for ending in endings:
            for name in (start + ending, start + ending.upper()):
                # Not `Path.exists`, which raises for a name that the ending makes too long.
                if os.path.exists(name):  # noqa: PTH110
                    yield Path(name)
