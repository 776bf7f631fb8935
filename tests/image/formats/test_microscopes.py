import numpy as np
import pytest
import tifffile

from glscluster.image.windows import Window
from tests.image.making import orientation, read, samples, tiff
from tests.samples import stripes

GREY = stripes(10, 200)
CHANNELS = np.arange(2 * 3 * 8 * 9, dtype=np.uint16).reshape(2, 3, 8, 9)


def pixel(path, **options):
    """Its width, its height, and the unit of its area."""
    placement = read(path, **options).placement
    if placement is None:
        return None
    width, height = placement.sides
    assert placement.areas(Window.whole((1, 1))) == pytest.approx(width * height)
    return pytest.approx(width), pytest.approx(height), placement.unit


def imagej(resolution, **metadata):
    return tiff(GREY, imagej=True, resolution=resolution, metadata=metadata)


def with_text_tag(code, text):
    content = text.replace("\n", "\r\n").encode("latin-1")
    return tiff(GREY, metadata=None, extratags=[(code, "B", len(content), content)])


@pytest.mark.parametrize(
    "resolution, units, expected",
    [
        ((2, 4), {"unit": "um"}, (0.5, 0.25, "um2")),
        ((2, 4), {"unit": "micron"}, (0.5, 0.25, "um2")),
        ((2, 0.002), {"unit": "\\u00B5m", "yunit": "nm"}, (0.5, 0.5, "um2")),
        ((1, 2), {"unit": "mm", "yunit": "cm"}, (1000, 5000, "um2")),
        ((100, 100), {"unit": "inch"}, (0.000254, 0.000254, "m2")),
        ((0.5, 0.5), {"unit": "\\u00C5"}, (0.0002, 0.0002, "um2")),
        ((72, 72), {"unit": "inch"}, None),
        ((2, 2), {"unit": "pixel"}, None),
    ],
)
def test_imagejs_units(resolution, units, expected):
    path = imagej(resolution, **units)
    assert pixel(path) == expected
    assert read(path).notices == []


def test_imagej_takes_a_resolution_in_centimetres_over_its_own_microns():
    options = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}
    assert pixel(tiff(GREY, imagej=True, metadata={"unit": "um"}, **options)) == (0.5, 0.5, "um2")


def test_a_resolution_for_printing_is_no_size():
    assert pixel(tiff(GREY, resolution=(300, 300), resolutionunit="centimeter")) is None


@pytest.mark.parametrize(
    "make",
    [
        lambda: imagej((2, 2), unit="furlong"),
        lambda: imagej((2, 2), unit="um", yunit="furlong"),
        lambda: tiff(GREY, ome=True, metadata={"PhysicalSizeX": 1, "PhysicalSizeXUnit": "furlong"}),
    ],
)
def test_an_unknown_unit_gets_a_note_unless_a_size_is_given(make):
    path = make()
    assert pixel(path) is None
    assert "furlong" in read(path).notices[0]
    assert pixel(path, pixel_size="2m") == (2, 2, "m2")
    assert read(path, pixel_size="2m").notices == []


def test_each_side_of_an_ome_pixel_has_its_unit_and_turns_with_the_image():
    sizes = {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.2}
    assert pixel(tiff(GREY, ome=True, metadata=sizes)) == (0.5, 0.2, "um2")
    turned = tiff(GREY, ome=True, metadata=sizes, extratags=orientation(6))
    assert pixel(turned) == (0.2, 0.5, "um2")


@pytest.mark.parametrize("code, section", [(34682, "Scan"), (34680, "EScan")])
def test_an_fei_electron_microscope(code, section):
    path = with_text_tag(code, f"[{section}]\nPixelWidth=2.5e-009\nPixelHeight=5e-009\n")
    assert pixel(path) == (0.0025, 0.005, "um2")
    assert pixel(with_text_tag(code, f"[{section}]\nPixelWidth=\n")) is None


@pytest.mark.parametrize(
    "text, side",
    [
        ("AP_IMAGE_PIXEL_SIZE\nImage Pixel Size = 2.5 nm\n", 0.0025),
        ("AP_WIDTH\nWidth = 10 \xb5m\n", 0.5),
        ("", 0.009),
    ],
)
def test_a_zeiss_electron_microscope(text, side):
    path = with_text_tag(34118, f"0\n0\nAP_PIXEL_SIZE\nPixel Size = 9 nm\n{text}")
    assert pixel(path) == (side, side, "um2")


def test_a_zeiss_laser_scanning_microscope():
    info = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    info["MagicNumber"] = 67127628
    info["StructureSize"] = info.nbytes
    info["DimensionY"], info["DimensionX"] = GREY.shape
    info["DimensionZ"] = info["DimensionChannels"] = info["DimensionTime"] = 1
    info["VoxelSizeX"] = info["VoxelSizeY"] = 2e-7
    with tifffile.TiffWriter("a.tif") as file:
        file.write(GREY, metadata=None, extratags=[(34412, "B", info.nbytes, info.tobytes())])
        file.write(np.zeros((6, 10, 3), np.uint8), subfiletype=1, metadata=None)
    assert pixel("a.tif") == (0.2, 0.2, "um2")


@pytest.mark.parametrize(
    "options",
    [
        {"ome": True, "metadata": {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "GFP", "Cy5"]}}},
        {"imagej": True, "metadata": {"axes": "ZCYX", "Labels": ["DAPI\nmore", "GFP", "Cy5"] * 2}},
    ],
)
def test_channels_have_their_names_on_every_page(options):
    path = tiff(CHANNELS, photometric="minisblack", **options)
    assert read(path, page=2).layout.names == ("DAPI", "GFP", "Cy5")
    assert (samples(path, page=2, bands=["GFP"])[..., 0] == CHANNELS[1, 1]).all()


def test_labels_that_name_a_slice_name_no_channel():
    for axes, labels in (
        ("ZYX", ["a", "b", "c"]),
        ("CYX", ["c:1/3 - a", "c:2/3 - a", "c:3/3 - a"]),
    ):
        path = tiff(CHANNELS[0], imagej=True, metadata={"axes": axes, "Labels": labels})
        assert read(path).layout.names == ()


def test_imagejs_signed_samples_have_their_calibrated_values():
    stored = stripes(32768 - 1000, 32768 + 400, dtype=np.uint16)
    path = tiff(stored, imagej=True, metadata={"cf": 0, "c0": -32768.0, "c1": 1.0})
    assert samples(path)[0, ::10, 0].tolist() == [-1000, 400]
