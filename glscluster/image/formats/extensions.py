"""Which files in a folder are images. A file that is named is recognised by its content."""

from collections.abc import Iterable, Iterator
from pathlib import Path

DICOM = ".dcm"
MIRAX = ".mrxs"
# These start like other formats: MIRAX as its thumbnail's JPEG, the others perhaps as a TIFF.
DISGUISED_SLIDES = (MIRAX, DICOM, ".ndpi")
EXTENSIONS = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".bmp", ".ico", ".qoi"}
    | {".webp", ".avif", ".heic", ".heif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"}
    | {".tif", ".tiff", ".bsq", ".bil", ".bip"}
    | {".svs", ".ndpi", ".scn", ".bif", ".avs", ".vms", ".vmu", ".svslide", MIRAX, DICOM}
)


def one_file_per_slide(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield `paths`, but of the DICOM files only the first of each slide.

    A DICOM slide is a file for each level and label, and any of them opens the whole slide.
    """
    seen = set()
    for path in paths:
        if path.suffix.lower() != DICOM or not path.is_file():
            yield path
            continue
        from glscluster.image.formats.slides import dicom_series

        series = dicom_series(path)
        if series is not None and series not in seen:
            seen.add(series)
            yield path
