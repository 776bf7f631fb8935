import io
import re
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from openslide import OpenSlide
from PIL import Image

from glscluster.errors import InputError
from glscluster.image.formats.opening import one_file_per_slide, open_image
from glscluster.image.formats.slides import SlideImage
from glscluster.image.options import ReadingOptions
from glscluster.image.windows import Window, windows_over
from tests.image.making import included, read, samples, tiff, write
from tests.samples import wide_gamut_profile

TILE = 32
# Smooth, so that lossy codecs keep it, and different at every pixel.
TISSUE = np.dstack(np.broadcast_arrays(200, *(np.indices((64, 96)) + 90))).astype(np.uint8)
APERIO = {"description": "Aperio Image Library\n96x64|MPP = 0.25", "metadata": None}


def tiles(pixels, encode, missing=()):
    windows = windows_over(pixels.shape[:2], (TILE, TILE))
    for number, window in enumerate(windows):
        yield b"" if number in missing else encode(pixels[window].copy())


def tiled(pixels, encode, name, missing=(), **options):
    layout = {"shape": pixels.shape, "dtype": pixels.dtype, "tile": (TILE, TILE)}
    return tiff(tiles(pixels, encode, missing), name, **layout, **options)


def ycbcr_codestream(pixels):
    middle = (np.iinfo(pixels.dtype).max + 1) / 2
    matrix = [[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]]
    ycbcr = np.rint(pixels @ np.transpose(matrix) + [0, middle, middle]).astype(pixels.dtype)
    return imagecodecs.jpeg2k_encode(ycbcr, codecformat="j2k", reversible=True, mct=False)


def by_openslide(path):
    with OpenSlide(path) as slide:
        return np.asarray(slide.read_region((0, 0), 0, slide.dimensions))


def whole_and_in_windows(path, **options):
    """The samples and the included pixels, which must be the same when read in odd windows."""
    with open_image(path, ReadingOptions(**options)) as opened:
        whole = opened.decode()
        kept = np.ones(opened.header[:2], bool) if whole.included is None else whole.included
        for window in windows_over(opened.header[:2], (25, 41)):
            part = opened.decode(window=window)
            assert_array_equal(part.samples, whole.samples[window])
            assert (kept[window] == (True if part.included is None else part.included)).all()
    return whole.samples, kept


@pytest.mark.parametrize("missing", [(), (1, 5)])
@pytest.mark.parametrize("space", ["rgb", "ycbcr"])
def test_our_own_path_for_jpeg_slides_gives_what_openslide_gives(space, missing):
    def encode(tile):
        return imagecodecs.jpeg8_encode(tile, 90, outcolorspace=space)

    options = {"compression": "jpeg", "compressionargs": {"outcolorspace": space}}
    options["subsampling"] = (1, 1) if space == "rgb" else (2, 2)
    path = tiled(TISSUE, encode, "a.svs", missing, photometric="rgb", **options, **APERIO)
    with open_image(path, ReadingOptions()) as opened:
        assert not isinstance(opened, SlideImage)
    found, kept = whole_and_in_windows(path)
    expected = by_openslide(path)
    assert_array_equal(kept, expected[..., 3] > 0)
    assert (~kept).sum() == len(missing) * TILE**2
    assert_array_equal(found[kept], expected[kept, :3])


def test_our_own_path_for_philips_slides_gives_what_openslide_gives():
    def spacing(rows, columns):
        return f'<Attribute Name="DICOM_PIXEL_SPACING">"{rows}" "{columns}"</Attribute>'

    levels = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(side, side)}</DataObject>'
        for side in (0.00025, 0.0005)
    )
    description = f"""<DataObject ObjectType="DPUfsImport"><Attribute Name="PIM_DP_SCANNED_IMAGES">
        <Array><DataObject><Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>
        {spacing(0.00024, 0.00023)}<Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE">
        <Array>{levels}</Array></Attribute></DataObject></Array></Attribute></DataObject>"""
    options = {"dtype": np.uint8, "tile": (TILE, TILE), "compression": "jpeg", "metadata": None}
    with tifffile.TiffWriter("a.tiff") as file:
        first = {"software": "Philips DP v1.0", "description": description}
        encoded = tiles(TISSUE, imagecodecs.jpeg8_encode, missing=[4])
        file.write(encoded, shape=TISSUE.shape, **first, **options)
        file.write(TISSUE[::2, ::2], subfiletype=1, **options)
    found, kept = whole_and_in_windows("a.tiff")
    expected = by_openslide("a.tiff")
    assert_array_equal(kept, expected[..., 3] > 0)
    assert_array_equal(found[kept], expected[kept, :3])
    with OpenSlide("a.tiff") as slide:
        sides = [float(slide.properties[f"openslide.mpp-{axis}"]) for axis in "xy"]
    assert read("a.tiff").placement.sides == pytest.approx(sides)


def test_a_tile_left_out_is_excluded_from_any_colour_image_but_is_zero_in_grey():
    encode = imagecodecs.zlib_encode
    assert included(tiled(TISSUE, encode, "a.tif", [0], compression="zlib")).mean() == 5 / 6
    grey = tiled(TISSUE[..., 0], encode, "a.tif", [0], compression="zlib")
    assert included(grey).all()
    assert samples(grey)[0, ::TILE, 0].tolist() == [0, 200, 200]


@pytest.mark.parametrize("photometric", ["rgb", "ycbcr"])
def test_aperios_ycbcr_in_jpeg_2000(photometric):
    options = {"compression": 33003, "photometric": photometric, "subsampling": (1, 1)}
    path = tiled(TISSUE, ycbcr_codestream, "a.svs", [2], software=False, **options, **APERIO)
    found, kept = whole_and_in_windows(path)
    assert kept.mean() == 5 / 6
    assert_array_equal(found[kept], by_openslide(path)[kept, :3])
    assert_allclose(found[kept], TISSUE[kept], atol=2)
    assert_allclose(samples(Path(path).read_bytes())[kept], TISSUE[kept], atol=2)


@pytest.mark.parametrize("pixels", [TISSUE, TISSUE * np.uint16(257)])
def test_jpeg_2000_tiles_as_libvips_writes_them_and_as_tifffile_does(pixels):
    path = tiled(pixels, ycbcr_codestream, "a.tif", compression=33004, software=False)
    assert_allclose(whole_and_in_windows(path)[0], pixels, atol=2 * pixels.itemsize**3)
    path = tiff(pixels, compression=33004, tile=(TILE, TILE))
    assert_array_equal(samples(path), pixels)


def test_openslide_gives_a_slides_profile():
    options = {"compression": 33005, "tile": (TILE, TILE), "iccprofile": wide_gamut_profile()}
    path = tiff(TISSUE, "a.svs", **options, **APERIO)
    assert_array_equal(samples(path, icc=False), TISSUE)
    assert_array_equal(samples(path), samples(tiff(TISSUE, iccprofile=wide_gamut_profile())))


def leica(illumination):
    """A scan of 96x64 pixels of 0.5 um, at 32, 64 on a larger canvas."""
    description = f"""<?xml version="1.0"?>
        <scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
        <collection sizeX="128000" sizeY="128000"><image name="scan">
        <pixels sizeX="96" sizeY="64"><dimension sizeX="96" sizeY="64" r="0" ifd="0"/>
        <dimension sizeX="48" sizeY="32" r="1" ifd="1"/></pixels>
        <view sizeX="48000" sizeY="32000" offsetX="16000" offsetY="32000"/>
        <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
        <illuminationSettings><illuminationSource>{illumination}</illuminationSource>
        </illuminationSettings></scanSettings></image></collection></scn>"""
    options = {"tile": (TILE, TILE), "metadata": None, "compression": "zlib"}
    options |= {"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}
    with tifffile.TiffWriter("a.scn") as file:
        file.write(TISSUE, description=description, **options)
        file.write(TISSUE[::2, ::2], **options)
    return "a.scn"


def test_a_scan_is_cut_from_its_canvas_at_every_level():
    path = leica("brightfield")
    for level, step in enumerate((1, 2)):
        with open_image(path, ReadingOptions(level=level)) as opened:
            assert isinstance(opened, SlideImage)
            assert opened.placement().areas(Window.whole((1, 1))) == (0.5 * step) ** 2
        found, kept = whole_and_in_windows(path, level=level)
        assert_array_equal(found, TISSUE[::step, ::step])
        assert kept.all()
    with pytest.raises(InputError, match="its last is 1"):
        read(path, level=2)


def test_a_slide_that_openslide_refuses_is_read_as_a_plain_tiff():
    assert_array_equal(samples(leica("fluorescence")), TISSUE)


@pytest.mark.parametrize("compression", ["zlib", "jpeg"])
@pytest.mark.parametrize(
    "shape, overlaps, laid",
    [
        ((64, 96), "4 2", (62, 88)),
        ((61, 75), "9 15", (46, 57)),
        ((30, 96), "4 2", (30, 88)),
        ((64, 96), "0 0", (64, 96)),
    ],
)
def test_tiles_that_overlap_are_laid_as_openslide_lays_them(
    compression, shape, overlaps, laid, monkeypatch
):
    options = {"tile": (TILE, TILE), "metadata": None, "compression": compression}
    pixels = TISSUE[Window.whole(shape)]
    path = tiff(pixels, software="MedScan", description=f"OverlapsXY={overlaps}", **options)
    expected = by_openslide(path)[..., :3]
    monkeypatch.setattr("glscluster.image.formats.slides.SlideImage._read_region", pytest.fail)
    found, _ = whole_and_in_windows(path)
    assert found.shape[:2] == laid
    assert_array_equal(found, expected)


def ndpi(pixels, name="a.ndpi"):
    """One JPEG with restart markers, in a TIFF whose offsets have 64 bits."""
    height, width, _ = pixels.shape
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", subsampling=0, restart_marker_blocks=width // 32)
    content = jpeg.getvalue()
    first_block = content.index(b"\xff\xda") + 14
    restarts = [first_block, *(m.end() for m in re.finditer(rb"\xff[\xd0-\xd7]", content))]
    extras = struct.pack(f"<2I{len(restarts)}I", 20_000, 1, *restarts)
    short, long, ratio, real = 3, 4, 5, 11
    tags = [
        (256, long, 1, width),
        (257, long, 1, height),
        *((tag, short, 1, value) for tag, value in ((258, 8), (259, 7), (262, 6))),
        (271, 2, 2, ord("H")),
        (273, long, 1, 12 + len(extras)),
        (277, short, 1, 3),
        (278, long, 1, height),
        (279, long, 1, len(content)),
        *((tag, ratio, 1, 12) for tag in (282, 283)),
        (296, short, 1, 3),
        (65420, long, 1, 1),
        (65421, real, 1, int(np.float32(20).view(np.uint32))),
        (65424, 9, 1, 0),
        (65426, long, len(restarts), 20),
    ]
    entries = b"".join(struct.pack("<2H2I", *tag) for tag in tags)
    directory = struct.pack("<H", len(tags)) + entries + bytes(8 + 4 * len(tags))
    start = b"II*\0" + struct.pack("<Q", 12 + len(extras) + len(content))
    return write(name, start + extras + content + directory)


@pytest.mark.parametrize("name", ["a.ndpi", "a.tif"])
def test_a_hamamatsu_slide(name):
    path = ndpi(TISSUE, name)
    assert_allclose(whole_and_in_windows(path)[0], TISSUE, atol=4)
    assert read(path).placement.sides == pytest.approx((0.5, 0.5))


def dicom(name, pixels, series="1.2.3", kind="ORIGINAL\\PRIMARY\\VOLUME\\NONE"):
    """One level of a DICOM slide, with uncompressed tiles."""

    def element(tag, representation, value):
        value = value.encode() if isinstance(value, str) else value
        value += (b"\0" if representation == "UI" else b" ") * (len(value) % 2)
        length = "2xI" if representation in ("OB", "SQ") else "H"
        fields = tag >> 16, tag & 0xFFFF, representation.encode(), len(value)
        return struct.pack(f"<2H2s{length}", *fields) + value

    def short(tag, value):
        return element(tag, "US", struct.pack("<H", value))

    slide_class = "1.2.840.10008.5.1.4.1.1.77.1.6"
    frames = list(tiles(pixels, np.ndarray.tobytes))
    meta = element(0x00020002, "UI", slide_class) + element(0x00020010, "UI", "1.2.840.10008.1.2.1")
    body = [
        element(0x00080008, "CS", kind),
        element(0x00080016, "UI", slide_class),
        element(0x00080018, "UI", f"{series}.{len(pixels)}"),
        element(0x0020000E, "UI", series),
        element(0x00209311, "CS", "TILED_FULL"),
        short(0x00280002, 3),
        element(0x00280004, "CS", "RGB"),
        short(0x00280006, 0),
        element(0x00280008, "IS", str(len(frames))),
        *(short(tag, TILE) for tag in (0x00280010, 0x00280011)),
        *map(short, range(0x00280100, 0x00280104), (8, 8, 7, 0)),
        element(0x00480006, "UL", struct.pack("<I", pixels.shape[1])),
        element(0x00480007, "UL", struct.pack("<I", pixels.shape[0])),
        element(0x7FE00010, "OB", b"".join(frames)),
    ]
    start = bytes(128) + b"DICM" + element(0x00020000, "UL", struct.pack("<I", len(meta)))
    return Path(write(name, start + meta + b"".join(body)))


def test_a_dicom_slide_is_one_image_whichever_of_its_files_is_named():
    small = TISSUE[::2, :64:2]
    files = [dicom("a.dcm", TISSUE[:, :64]), dicom("b.dcm", small)]
    for path in files:
        assert_array_equal(whole_and_in_windows(path)[0], TISSUE[:, :64])
    assert_array_equal(samples(files[0], level=1), small)
    other = dicom("c.dcm", small, series="1.2.4")
    scan = Path(write("d.dcm", bytes(128) + b"DICM"))
    picture = Path(tiff(TISSUE))
    assert list(one_file_per_slide([*files, other, scan, picture])) == [files[0], other, picture]


def mirax():
    """Two tiles by two, of which one was not scanned. The named file is only a thumbnail."""
    folder = Path("a")
    folder.mkdir()
    data, entries = b"", b""
    for number, tile in enumerate(tiles(TISSUE[:, :64], imagecodecs.png_encode, [3])):
        entries += struct.pack("<4i", number, len(data), len(tile), 0) if tile else b""
        data += tile
    (folder / "Data0000.dat").write_bytes(data)
    # After the version and the name, pointers lead to the level's list of tiles.
    index = b"01.02abc" + struct.pack("<7i", 16, 0, 20, 0, 28, 3, 0) + entries
    (folder / "Index.dat").write_bytes(index)
    settings = """[GENERAL]
        SLIDE_ID=abc
        SLIDE_VERSION=01.02
        IMAGENUMBER_X=2
        IMAGENUMBER_Y=2
        OBJECTIVE_MAGNIFICATION=20
        CameraImageDivisionsPerSide=1
        [HIERARCHICAL]
        HIER_COUNT=1
        NONHIER_COUNT=1
        NONHIER_0_NAME=Scan data layer
        NONHIER_0_COUNT=1
        NONHIER_0_VAL_0=ScanDataLayer_ScanMap
        INDEXFILE=Index.dat
        HIER_0_NAME=Slide zoom level
        HIER_0_COUNT=1
        HIER_0_VAL_0_SECTION=LEVEL_0
        [DATAFILE]
        FILE_COUNT=1
        FILE_0=Data0000.dat
        [LEVEL_0]
        IMAGE_CONCAT_FACTOR=0
        OVERLAP_X=0
        OVERLAP_Y=0
        MICROMETER_PER_PIXEL_X=0.25
        MICROMETER_PER_PIXEL_Y=0.5
        IMAGE_FILL_COLOR_BGR=16777215
        DIGITIZER_WIDTH=32
        DIGITIZER_HEIGHT=32
        IMAGE_FORMAT=PNG"""
    (folder / "Slidedat.ini").write_text("\n".join(map(str.strip, settings.splitlines())))
    return write("a.mrxs", imagecodecs.jpeg8_encode(TISSUE[:8, :8].copy()))


def test_a_mirax_slide_is_never_taken_for_its_thumbnail():
    path = mirax()
    found, kept = whole_and_in_windows(path)
    assert kept[::TILE, ::TILE].tolist() == [[True, True], [True, False]]
    assert_array_equal(found[kept], TISSUE[:, :64][kept])
    assert read(path).placement.sides == pytest.approx((0.25, 0.5))
    with pytest.raises(InputError, match="files that go with it"):
        read(Path(path).rename("alone.mrxs"))
