"""The files that GDAL looks for beside a raster."""

import os
from collections.abc import Iterator
from pathlib import Path

from glscluster.errors import InputError, printable

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# GDAL opens these with any driver, so one that is not what it seems could name an address.
RASTER_STARTS = {".msk": TIFF_STARTS, ".ovr": TIFF_STARTS, ".aux": (b"EHFA_HEADER_TAG\0",)}


def has_map_sidecar(path: Path) -> bool:
    """Whether a grid, a no-data value or a mask may lie beside it."""
    return any(_beside(path, (".aux.xml", ".msk", ".tab", *_world_suffixes(path))))


def envi_header(path: Path) -> Path | None:
    return next((found for found in _beside(path, (".hdr",)) if found != path), None)


def checked_sidecars(path: Path) -> list[Path]:
    """The TIFFs among them, and among their own.

    Any that could make GDAL wait on a pipe, or read from somewhere else, is refused.
    """
    others = (".aux.xml", ".tab", ".hdr", ".prj", ".xml", ".sta", *_world_suffixes(path))
    tiffs = []
    for sidecar in _beside(path, (*RASTER_STARTS, *others)):
        if not sidecar.is_file():
            raise InputError(f"{printable(sidecar.name)}, beside it, is not a regular file")
        with sidecar.open("rb") as file:
            start = file.read(16)
        suffix = sidecar.suffix.lower()
        # GDAL itself passes over the .aux files of other programs, such as LaTeX's.
        if suffix not in RASTER_STARTS or (suffix == ".aux" and start[:4].upper() != b"EHFA"):
            continue
        if not start.startswith(RASTER_STARTS[suffix]):
            raise InputError(
                f"{printable(sidecar.name)}, beside it, holds no pixels of its own and may point "
                "to a network address; remove it"
            )
        if sidecar.stem == path.name:
            tiffs += [sidecar] * start.startswith(TIFF_STARTS) + checked_sidecars(sidecar)
    return tiffs


def _world_suffixes(path: Path) -> tuple[str, ...]:
    suffix = path.suffix.lower()
    return (".wld", f"{suffix}w", f"{suffix[:2]}{suffix[-1]}w") if suffix else (".wld",)


def _beside(path: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """Those that exist, in either case, with the suffix added or in place of the file's own."""
    for stem in {path.name, path.stem}:
        for suffix in suffixes:
            for name in (stem + suffix, stem + suffix.upper()):
                # Not `Path.exists`, which raises for a name that the suffix makes too long.
                if os.path.exists(found := path.with_name(name)):  # noqa: PTH110
                    yield found
