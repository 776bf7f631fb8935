import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageFilter
from rasterio import warp
from scipy import ndimage

from glscluster.batch.inputs import Input
from glscluster.commands.classify.marks.reading import OwnMarks, match_marks, read_marks
from glscluster.errors import InputError
from glscluster.image.options import ReadingOptions
from glscluster.image.source import open_source
from tests.maps import land, save_map
from tests.samples import photo, save
from tests.strokes import PAINTS, as_layer, flattened

pytestmark = pytest.mark.usefixtures("call")

PHOTO = np.ascontiguousarray(photo("tissue.png", step=4)[..., :3])
PLAIN = np.full_like(PHOTO, 255)
PLAIN[60:120, 10:100] = (90, 120, 60)
MARKS = np.zeros(PHOTO.shape[:2], np.uint8)
MARKS[20:24, 10:60] = MARKS[80:110, 20:24] = 1
MARKS[50:54, 30:110] = 2
MARKS[70:120, 80:85] = 3
HEX = ["0000ff", "00ff00", "ff0000"]


def read(marks, image=PHOTO):
    """The keys of the classes, and a label image in their order."""
    with open_source(image, ReadingOptions()) as source:
        item = Input(Path("a"), Path("a"), array=image)
        rows, columns, numbers, paints = read_marks(OwnMarks(marks), item, source)
    keys, labels = np.unique([paints[number].keys[0] for number in numbers], return_inverse=True)
    found = np.zeros(source.shape, np.uint8)
    found[rows, columns] = labels + 1
    return keys.tolist(), found


def indexed(path):
    picture = Image.fromarray(MARKS).convert("P")
    picture.putpalette([0, 0, 0, *PAINTS.ravel()])
    picture.save(path)
    return path


@pytest.mark.parametrize(
    ("make", "keys"),
    [
        (lambda: save("m.png", as_layer(MARKS)), HEX),
        (lambda: as_layer(MARKS, opacity=0.4), HEX),
        (lambda: as_layer(MARKS).astype(np.uint16) * 257, HEX),
        (lambda: save("m.png", flattened(PHOTO, as_layer(MARKS))), HEX),
        (lambda: flattened(PHOTO, as_layer(MARKS, opacity=0.6)), HEX),
        (lambda: flattened(np.full_like(PHOTO, 255), as_layer(MARKS)), HEX),
        (lambda: flattened(np.zeros_like(PHOTO), as_layer(MARKS)), HEX),
        (lambda: save("m.png", MARKS), list("123")),
        (lambda: MARKS.astype(np.int64) * 100, ["100", "200", "300"]),
        (lambda: MARKS.astype(np.float32), list("123")),
        (lambda: np.dstack([MARKS] * 3), list("123")),
        (lambda: tifffile.imwrite("m.tif", MARKS.astype(np.int32)) or "m.tif", list("123")),
        (lambda: indexed("m.png"), list("123")),
    ],
)
def test_every_form_of_pixels_gives_the_same_marks(make, keys):
    found_keys, found = read(make())
    assert found_keys == keys
    assert_array_equal(found, MARKS)


@pytest.mark.parametrize("image", [PHOTO, PLAIN], ids=["photo", "plain"])
@pytest.mark.parametrize("softness", [1, 3])
@pytest.mark.parametrize("is_copy", [False, True])
def test_a_soft_brush_has_no_class_for_its_fringe(image, softness, is_copy):
    layer = as_layer(MARKS, softness)
    keys, found = read(flattened(image, layer) if is_copy else layer, image)
    assert keys == HEX
    assert_array_equal(found[MARKS > 0], MARKS[MARKS > 0])
    assert layer[found > 0, 3].min() > 127


@pytest.mark.parametrize("is_copy", [False, True])
def test_soft_strokes_that_cross_make_no_third_paint(is_copy):
    layer = Image.new("RGBA", MARKS.shape[::-1])
    for paint, place in (((255, 0, 0), np.s_[40:52, 10:110]), ((0, 0, 255), np.s_[10:110, 50:62])):
        alpha = np.zeros_like(MARKS)
        alpha[place] = 255
        stroke = Image.new("RGBA", layer.size, paint)
        stroke.putalpha(Image.fromarray(alpha).filter(ImageFilter.GaussianBlur(2)))
        layer.alpha_composite(stroke)
    marks = flattened(PHOTO, np.asarray(layer)) if is_copy else np.asarray(layer)
    assert read(marks)[0] == ["0000ff", "ff0000"]


def test_colours_that_fade_with_their_opacity_are_one_paint():
    layer = Image.fromarray(as_layer(MARKS) * (MARKS > 0)[..., None])
    assert read(np.asarray(layer.filter(ImageFilter.GaussianBlur(1.5))))[0] == HEX


def test_a_faint_layer_keeps_its_shades_of_one_hue_apart():
    paints = np.uint8([(0, 0, 0, 0), (128, 0, 0, 100), (190, 0, 0, 100), (255, 0, 0, 100)])
    assert read(paints[MARKS])[0] == ["800000", "be0000", "ff0000"]


def test_a_paint_between_two_others_is_a_class_even_where_they_touch():
    layer = np.zeros((*MARKS.shape, 4), np.uint8)
    for number, paint in enumerate([(255, 0, 0), (128, 0, 128), (0, 0, 255)]):
        layer[10 + 5 * number : 15 + 5 * number, 10:60] = (*paint, 255)
    assert read(layer)[0] == ["0000ff", "800080", "ff0000"]


def test_a_copy_may_be_of_a_stretched_grey_image():
    deep = PHOTO[..., 1].astype(np.uint16) * 3 + 100
    shown = np.dstack([PHOTO[..., 1]] * 3)
    assert_array_equal(read(flattened(shown, as_layer(MARKS)), deep)[1], MARKS)


@pytest.mark.parametrize(("dtype", "gain"), [(np.uint16, 1), (np.uint16, 15), (np.float32, 0.7)])
def test_a_deep_grey_copy_is_painted_with_values(dtype, gain):
    deep = (PHOTO[..., 1] * float(gain) + 1).astype(dtype)
    copy = np.where(MARKS > 0, np.array([0, 0, 4000, 4095], dtype)[MARKS], deep)
    keys, found = read(copy, deep)
    assert keys == ["0", "4000", "4095"]
    assert_array_equal(found, MARKS)
    assert read(MARKS.astype(dtype), deep)[0] == list("123")


def test_labels_are_no_copy_of_an_image_that_is_mostly_black():
    dark = PHOTO[..., 0] * (PLAIN[..., 0] < 255) * (np.arange(128) < 40).astype(np.uint8)
    keys, found = read(MARKS, dark)
    assert keys == list("123")
    assert_array_equal(found, MARKS)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: MARKS[:100], "its size is 128x100, but the image's is 128x128"),
        (lambda: save("m.jpg", flattened(PHOTO, as_layer(MARKS))), "lossy"),
        (lambda: PHOTO[::-1], "neither"),
        (lambda: PHOTO[::-1, :, 0], "neither"),
        (lambda: PHOTO[..., 0].astype(np.uint16), "neither"),
        (
            lambda: flattened(
                PHOTO,
                as_layer(MARKS, opacity=0.5) // np.uint8([2, 2, 2, 1]) + np.uint8([60, 60, 60, 0]),
            ),
            "opaque paint",
        ),
        (lambda: ndimage.gaussian_filter(MARKS / 1.0, 1), "neither"),
    ],
)
def test_what_is_no_marks_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        read(make())


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(properties, kind, coordinates):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def geojson(stored):
    Path("m.geojson").write_text(json.dumps(stored))
    return "m.geojson"


def test_qupath_shapes_have_their_classes_and_holes():
    def of(classification):
        return {"objectType": "annotation", "name": "mine", "classification": classification}

    tumour = of({"name": "Tumor", "color": [200, 0, 0]})
    stroma = of({"name": "Stroma", "colorRGB": -6895466})
    features = [
        feature(tumour, "Polygon", [box(10, 20, 40, 30), box(15, 22, 20, 26)]),
        feature(stroma, "LineString", [[50.5, 5.5], [50.5, 25.5]]),
        feature(stroma, "MultiPoint", [[3.2, 100.9], [7, 101]]),
        feature(of(None), "Polygon", [box(0, 0, 128, 128)]),
    ]
    wanted = np.zeros_like(MARKS)
    wanted[20:30, 10:40] = 2
    wanted[22:26, 15:20] = 0
    wanted[5:26, 50] = wanted[100, 3] = wanted[101, 7] = 1
    for stored in (features, {"type": "FeatureCollection", "features": features}):
        keys, found = read(geojson(stored))
        assert keys == ["Stroma", "Tumor"]
        assert_array_equal(found, wanted)


@pytest.mark.parametrize("system", ["own", "unsaid", "EPSG::3857", "lonlat", "picture"])
def test_qgis_shapes_land_on_their_pixels(system):
    save_map("map.tif", land()[0])
    with rasterio.open("map.tif") as dataset:
        crs, transform = dataset.crs, dataset.transform

    def placed(ring):
        if system == "picture":
            return [[x, -y] for x, y in ring]
        x, y = rasterio.transform.xy(transform, *np.transpose(ring)[::-1], offset="ul")
        target = {"EPSG::3857": "EPSG:3857", "lonlat": "EPSG:4326"}.get(system, crs)
        return np.transpose(warp.transform(crs, target, x, y)).tolist()

    stored = {
        "features": [
            feature({"id": 7, "cover": "water"}, "MultiPolygon", [[placed(box(5, 10, 20, 15))]]),
            feature({"id": 8, "cover": "wood"}, "Polygon", [placed(box(50, 40, 60, 65))]),
        ]
    }
    if name := {"own": f"EPSG::{crs.to_epsg()}", "EPSG::3857": system}.get(system):
        stored["crs"] = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:{name}"}}
    keys, found = read(geojson(stored), PHOTO if system == "picture" else "map.tif")
    wanted = np.zeros_like(found)
    wanted[10:15, 5:20] = 1
    wanted[40:65, 50:60] = 2
    assert keys == ["water", "wood"]
    assert_array_equal(found, wanted)


@pytest.mark.parametrize(
    ("stored", "words"),
    [
        ([feature({"class": "a"}, "Polygon", [box(500, 500, 600, 600)])], "outside the image"),
        ([feature({}, "Point", [1, 1])], "no shape in it has a class"),
        ([feature({"class": "a"}, "Point", "here")], "not GeoJSON"),
        ({"a": 1}, "not GeoJSON"),
        (3, "not GeoJSON"),
    ],
)
def test_bad_shapes_are_refused(stored, words):
    with pytest.raises(InputError, match=words):
        read(geojson(stored))


def test_marks_go_by_stem_and_may_lie_beside_their_images():
    images = [Input(save(f"in/{name}", PHOTO), Path(name)) for name in ("a.png", "b.png")]
    images = [each._replace(path=Path(each.path)) for each in images]
    Path("in/B.geojson").write_text("[]")
    Path("in/classes.json").write_text("{}")
    assert match_marks("in", images) == [None, Path("in/B.geojson")]
