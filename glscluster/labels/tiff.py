"""The label maps that glscluster writes as TIFF, which GIS programs and ImageJ open.

GDAL writes a map's georeferencing, tags and sidecar alike. tifffile lays the labels under those
tags: it can copy tiles that threads have compressed already, and it can put overviews in strips,
without which ImageJ refuses the whole file.
"""

import io
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy import ndarray

from glscluster.files import writing
from glscluster.image.image import Placement
from glscluster.image.options import PixelSize
from glscluster.image.windows import Window
from glscluster.labels.records import RECORD_KEY, Record
from glscluster.labels.tiles import LabelTiles

GEOREFERENCING_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)  # GeoTIFF's, and RPCs.
GDAL_METADATA_TAG = 42112
NO_DATA_TAG = 42113
MAX_CLASSIC_BYTES = 2**32 - 2**27  # Past this it takes a BigTIFF.
MAX_RATIONAL = 2**32 - 1
CENTIMETRES = {"um2": 1e-4, "m2": 100.0}  # In the unit of a pixel's sides, by that of its area.


class Georeferencing(NamedTuple):
    """A grid as GDAL stores it."""

    tags: list[tuple[Any, ...]]  # In the form of tifffile's `extratags`.
    xml: str  # The elements of the .aux.xml file, for whatever no tag can hold.


@dataclass(frozen=True, eq=False, repr=False)
class LabelTiff:
    """A label map that is ready to be written, on the grid or pixel size of its `placement`."""

    levels: Sequence[LabelTiles]  # The labels, and then their overviews from the largest down.
    colours: ndarray | None  # (k, 3) uint8, after which k means no data. Objects have none.
    placement: Placement | None
    record: Record  # It goes in the ImageDescription.
    names: Sequence[str] = ()

    def write(self, file: IO[bytes]) -> None:
        """Write the TIFF. Its `sidecar`, if it has one, belongs beside it."""
        import tifffile

        dtype = self.levels[0].dtype
        table = None
        no_data = []
        if self.colours is not None:
            k = len(self.colours)
            table = np.zeros((3, 256**dtype.itemsize), np.uint16)
            table[:, :k] = self.colours.T.astype(np.uint16) * 257
            no_data = [(NO_DATA_TAG, "s", 0, str(k), True)] if k < table.shape[1] else []
        is_big = sum(level.file.size for level in self.levels) > MAX_CLASSIC_BYTES
        with tifffile.TiffWriter(file, bigtiff=is_big) as tiff:
            for level in self.levels:
                keywords: dict[str, Any] = {"subfiletype": 1, "extratags": no_data}
                if level is self.levels[0]:
                    keywords = {
                        "description": self.record.as_text(),
                        "extratags": no_data + self._georeferencing.tags + self._name_tags(),
                        **self._resolution(),
                    }
                tiff.write(
                    (
                        level.compressed(key)
                        for key, _ in Window.whole(level.shape).tiles(level.tile)
                    ),
                    shape=level.shape,
                    dtype=dtype,
                    tile=level.tile if level.is_tiled else None,
                    rowsperstrip=None if level.is_tiled else level.tile[0],
                    compression="zlib",
                    photometric="minisblack" if table is None else "palette",
                    colormap=table,
                    software=RECORD_KEY,
                    metadata=None,
                    **keywords,
                )

    def sidecar(self) -> bytes | None:
        """Return the content of NAME.tif.aux.xml, or `None` if the map needs no such file.

        GDAL reads a GeoTIFF's category names only from there, and also any coordinate system
        that GeoTIFF's keys cannot express, such as Equal Earth.
        """
        elements = self._georeferencing.xml
        if any(self.names):
            categories = "".join(f"<Category>{_escaped(name)}</Category>" for name in self.names)
            names = f"<CategoryNames>{categories}</CategoryNames>"
            elements += f'<PAMRasterBand band="1">{names}</PAMRasterBand>'
        if not elements:
            return None
        return f"<PAMDataset>\n<!-- {RECORD_KEY} -->\n{elements}\n</PAMDataset>\n".encode()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it as the file's bytes, since its tiles may lie in a temporary file."""
        file = io.BytesIO()
        self.write(file)
        return bytes, (file.getvalue(),)

    def _name_tags(self) -> list[tuple[Any, ...]]:
        """Return the names as band metadata, which stays with a TIFF that loses its sidecar."""
        if not any(self.names):
            return []
        # GDAL unescapes the text of this tag twice.
        items = "".join(
            f'<Item name="CLASS_{label}" sample="0">{_escaped(_escaped(name))}</Item>'
            for label, name in enumerate(self.names)
        )
        return [(GDAL_METADATA_TAG, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>".encode(), True)]

    def _resolution(self) -> dict[str, Any]:
        """Return tifffile's keywords for the pixels in a centimetre, by which ImageJ calibrates."""
        placement = self.placement
        if not (placement and placement.unit and placement.sides):
            return {}
        resolution = [1 / (side * CENTIMETRES[placement.unit]) for side in placement.sides]
        if not all(1 / MAX_RATIONAL < value < MAX_RATIONAL for value in resolution):
            return {}
        return {"resolution": tuple(resolution), "resolutionunit": "centimeter"}

    @cached_property
    def _georeferencing(self) -> Georeferencing:
        """The tags and XML that place the labels on a map, if the image is one."""
        if self.placement is None or isinstance(self.placement, PixelSize):
            return Georeferencing([], "")
        with writing(Path("a temporary file")), tempfile.TemporaryDirectory() as folder:
            return _georeferencing_by_gdal(self.placement, Path(folder))


def _georeferencing_by_gdal(grid: Any, folder: Path) -> Georeferencing:
    """Have GDAL write a GeoTIFF of one pixel on the grid, and return its tags and its sidecar."""
    from tifffile import TiffFile

    from glscluster.image.formats.gdal import open_dataset

    path = folder / "grid.tif"
    size = {"width": 1, "height": 1, "count": 1, "dtype": "uint8"}
    with open_dataset(str(path), "w", driver="GTiff", **size, **grid.as_profile()):
        pass
    with TiffFile(path) as tiff:
        tags = [tag.astuple() for tag in tiff.pages.first.tags if tag.code in GEOREFERENCING_TAGS]
    sidecar = folder / "grid.tif.aux.xml"
    xml = sidecar.read_text("utf-8").strip() if sidecar.exists() else ""
    return Georeferencing(tags, xml.removeprefix("<PAMDataset>").removesuffix("</PAMDataset>"))


def _escaped(text: str) -> str:
    """Return text as it stands in XML."""
    import html

    return html.escape(text, quote=False)
