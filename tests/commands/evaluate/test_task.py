from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.metrics import adjusted_rand_score, davies_bouldin_score, rand_score

import glscluster
from glscluster.measures import agreement
from tests import naive
from tests.maps import land, save_map
from tests.samples import BLUE, RED, ROOT, photo, rows, save, stripes, tallied, wide_gamut_profile

ROWS = photo().reshape(-1, 3)
TRUTHS = [photo()[..., 0] // 70, (np.indices((80, 120)).sum(axis=0) // 50).astype(np.uint8)]


@pytest.mark.parametrize("dense_cells", [0, agreement.MAX_DENSE_CELLS])
@pytest.mark.parametrize("form", ["indexed", "rgb", "labels", "deep labels"])
def test_pillows_clustering_scores_as_in_scikit_learn(ok, form, dense_cells, monkeypatch):
    monkeypatch.setattr(agreement, "MAX_DENSE_CELLS", dense_cells)
    first = Image.fromarray(photo()).quantize(7)
    theirs = Image.fromarray(photo()).quantize(
        palette=first
    )  # Dithered: a colour may have several labels.
    labels = np.asarray(theirs)
    forms = {
        "indexed": theirs,
        "rgb": theirs.convert("RGB"),
        "labels": Image.fromarray(labels),
        "deep labels": Image.fromarray(labels.astype(np.uint16) + 1000),
    }
    forms[form].save("theirs.png")
    (summary,) = ok(
        "evaluate",
        save("a.png", photo()),
        "theirs.png",
        "--truth",
        save("t1.png", TRUTHS[0]),
        "--truth",
        save("t2.png", TRUTHS[1]),
    )

    labels, metrics = labels.ravel(), summary["metrics"]
    assert (summary["centers"], summary["k"]) == ("means", 7)
    assert metrics["db"] == pytest.approx(davies_bouldin_score(ROWS, labels))
    assert metrics["rand"] == pytest.approx(
        np.mean([rand_score(truth.ravel(), labels) for truth in TRUTHS])
    )
    assert metrics["adjusted_rand"] == pytest.approx(
        np.mean([adjusted_rand_score(truth.ravel(), labels) for truth in TRUTHS])
    )
    pairs = [np.column_stack([truth.ravel(), labels]) for truth in TRUTHS]
    assert metrics["voi"] == pytest.approx(
        np.mean(
            [
                2 * naive.entropy(both) - naive.entropy(both[:, 0]) - naive.entropy(labels)
                for both in pairs
            ]
        )
    )


def test_centres_from_the_picture(call, ok):
    theirs = Image.fromarray(photo()).quantize(5)
    theirs.save("theirs.png")
    (summary,) = ok("evaluate --centers picture", save("a.png", photo()), "theirs.png")
    assert summary["metrics"]["mse"] == pytest.approx(
        3 * ((np.asarray(theirs.convert("RGB"), float) - photo()) ** 2).mean()
    )
    call("evaluate a.png theirs.png --centers record").fails_with(1, "no record")


@pytest.mark.parametrize(
    "options",
    [
        "-k 5",
        "-k 3 --objective cf1 --no-refine --effort fast --weights 1,2,3",
        "-k 4 --ignore-color 000:50 --color-space lab",
        "-k 3 --bands 2 --range 0,200",
        "--palette 0f0,f00,000",
    ],
)
def test_our_own_picture_repeats_what_cluster_printed(ok, options):
    save("a.png", photo())
    (clustered,), (evaluated,) = (
        ok(f"cluster a.png {options}"),
        ok("evaluate a.png clustered/a.png"),
    )
    assert evaluated["centers"] == "record"
    assert tallied(evaluated["metrics"]) == pytest.approx(clustered["metrics"])
    assert all(
        evaluated[key] == clustered[key]
        for key in ("clusters", "k", "excluded_pixels", "palette_id", "method")
    )


def test_folders_are_matched_by_record_and_by_name(call, ok):
    save("in/a.png", photo())
    save("in/a.bmp", photo()[::2])
    clustered = ok("cluster in -k 3 --labels --masks")
    assert [tallied(each["metrics"]) for each in ok("evaluate in clustered")] == [
        each["metrics"] for each in clustered
    ]
    save("other/a.png", photo()[::-1])
    call("evaluate other clustered").fails_with(1, "another image")
    save("theirs/a.tif", TRUTHS[0])
    save("truth/a_1.png", TRUTHS[0])
    save("truth/ab_1.png", TRUTHS[1])
    assert ok("evaluate other theirs --truth truth")[0]["metrics"]["rand"] == 1
    save("other/b.png", photo())
    call("evaluate other theirs").fails_with(1, "no clustering named b")


def test_a_sweep_writes_nothing(ok):
    summaries = ok("evaluate -k 2-4,8", save("a.png", photo()), "--truth", save("t.png", TRUTHS[0]))
    assert [each["k"] for each in summaries] == [2, 3, 4, 8]
    labels = glscluster.cluster(photo(), 8).labels.ravel()
    assert summaries[3]["metrics"]["rand"] == pytest.approx(rand_score(TRUTHS[0].ravel(), labels))
    assert not Path("clustered").exists()


def test_wrong_second_pictures(call):
    save("a.png", photo())
    call("evaluate a.png", save("small.png", stripes(RED, BLUE))).fails_with(1, "20x12", "120x80")
    call("evaluate a.png", save("b.jpg", photo())).fails_with(1, "no clustering")
    call("evaluate a.png a.png").fails_with(1, "no clustering")
    for words in ("a.png -k 3", "-k 8-2", "-k 2-999", "-k 0"):
        call(f"evaluate a.png {words}").fails_with(2)


def test_label_arrays_with_excluded_pixels():
    result = glscluster.cluster(photo(), 4, mask=TRUTHS[0])
    for clustering in (result, result.labels, result.labels.ravel()):
        found = glscluster.evaluate(photo(), clustering, truth=TRUTHS[1])
        assert found.metrics["mse"] == pytest.approx(result.metrics["mse"])
        assert found.metrics["rand"] == pytest.approx(
            rand_score(TRUTHS[1][TRUTHS[0] > 0], result.labels[TRUTHS[0] > 0])
        )


def test_a_stale_picture_is_not_scored_unasked(call, ok):
    ok("cluster -k 2", save("a.png", photo()))
    save("a.png", photo()[::-1])
    call("evaluate a.png clustered/a.png").fails_with(1, "another image", "--centers")
    assert ok("evaluate a.png clustered/a.png --centers means")[0]["k"] == 2


def test_no_image_borrows_what_is_anothers(call):
    for name in (
        "in/s.png",
        "in/s_1.png",
        "truth/s_1.png",
        "r/a.png",
        "r/day2/a.png",
        "masks/a.png",
        "two/a.png",
        "two/a.bmp",
    ):
        save(name, TRUTHS[1])
    call("evaluate in -k 2 --truth truth").fails_with(1, "s.png", "no reference")
    call("evaluate r -r -k 2 --mask masks").fails_with(1, "day2", "no mask")
    assert call("evaluate two masks").err.count("another image's") == 2


def test_a_result_is_scored_with_its_own_centres():
    result = glscluster.cluster(photo(), 3, objective="cf2", refine=False, effort="fast", bands=[2])
    assert tallied(glscluster.evaluate(photo(), result).metrics) == pytest.approx(result.metrics)
    with pytest.raises(glscluster.OptionError, match="record, means"):
        glscluster.evaluate(photo(), result.labels, centers="mean")


def test_very_large_labels_stay_apart():
    for dtype, offset in ((np.uint32, 2**25), (np.int64, 2**25), (np.int64, 2**60)):
        assert glscluster.evaluate(photo(), TRUTHS[0].astype(dtype) + offset).k == 4


def test_a_method_is_scored_at_its_own_centres(ok):
    centres = np.array([[250.5, 240, 255], [0, 20, 0], [160, 60.25, 0], [0, 0, 255]])
    squared = naive.squared_distances(ROWS.astype(float), centres)
    labels, mse = squared.argmin(axis=1), squared.min(axis=1).mean()
    assert glscluster.evaluate(photo(), labels).metrics["mse"] < mse / 2

    found = glscluster.evaluate(photo(), labels, centers=centres, truth=TRUTHS[0])
    assert (found.summary["centers"], found.centers.tolist()) == ("given", centres.tolist())
    assert found.metrics["mse"] == pytest.approx(mse)
    assert found.metrics["rand"] == pytest.approx(rand_score(TRUTHS[0].ravel(), labels))
    alone = glscluster.evaluate(photo(), centers=centres.tolist(), truth=TRUTHS[0])
    assert alone.metrics == pytest.approx(found.metrics)

    glscluster.save_palette(glscluster.load_palette(centres), "mine.json")
    save("labels.png", labels.reshape(80, 120).astype(np.uint8))
    for clustering in ("labels.png", ""):
        (summary,) = ok(f"evaluate {save('a.png', photo())} {clustering} --centers mine.json")
        assert summary["metrics"]["mse"] == pytest.approx(mse)


def test_given_centres_reassign_nothing_and_are_in_the_images_units():
    image = np.array([[0, 257, 65535]], np.uint16)
    found = glscluster.evaluate(image, np.array([[1, 0, 1]]), centers=[257, 65535])
    assert found.metrics["mse"] == pytest.approx(255**2)
    for labels, centres, words in (
        ([[1, 2, 1]], [0, 9], "numbers of the 2 centres"),
        ([[0, 1, 0]], [[0] * 5, [1] * 5], "5 value"),
        ([[0, 1, 0]], [0, np.nan], "finite"),
        ([[0, 1, 0]], [[0], [1, 2]], "a row for each"),
        ([[-1, -1, -1]], None, "every pixel"),
    ):
        with pytest.raises(glscluster.GlsclusterError, match=words):
            glscluster.evaluate(image, np.array(labels), centers=centres)


def test_options_that_equal_their_defaults_overrule_a_record(ok):
    save("a.png", photo())
    (made,) = ok("cluster a.png -k 3 --weights 1,2,3 --ignore-color 000:60")
    picture = "clustered/a.png"
    assert tallied(glscluster.evaluate("a.png", picture).metrics) == pytest.approx(made["metrics"])
    usual = glscluster.cluster("a.png", 3, ignore_color="000:60").metrics["cf1"]
    given = glscluster.evaluate("a.png", picture, weights=(0.3, 0.3, 0.4))
    (typed,) = ok(f"evaluate a.png {picture} --weights 0.3,0.3,0.4")
    assert given.metrics["cf1"] == typed["metrics"]["cf1"] == pytest.approx(usual)

    save("wide.png", photo(), icc_profile=wide_gamut_profile())
    ok("cluster wide.png -k 3 --no-icc")
    raw, converted = (
        glscluster.evaluate("wide.png", "clustered/wide.png", **options).metrics["mse"]
        for options in ({}, {"icc": True})
    )
    assert raw == pytest.approx(glscluster.cluster(photo(), 3).metrics["mse"])
    assert converted > 1.1 * raw


@pytest.mark.parametrize(
    "words, cause",
    [
        ("b.png -k auto", "-k"),
        ("b.png --seed 0", "--seed"),
        ("b.png --color-space rgb", "--color-space"),
        ("b.png --no-refine", "--no-refine"),
        ("--centers 000,fff --method de", "--method"),
        ("--centers means", "needs a clustering"),
        ("b.png --centers means --centers picture", "twice"),
    ],
)
def test_options_that_would_be_ignored_are_refused(call, words, cause):
    call(f"evaluate a.png {words}").fails_with(2, cause)


def test_a_repeated_k_adds_to_the_sweep(ok):
    found = ok(
        "evaluate -k 5 -k auto,3", save("a.png", stripes(RED, BLUE, *np.eye(3) * 99, [9] * 3))
    )
    assert (len(found), found[0]["k"], found[2]["k"]) == (3, 5, 3)


@pytest.mark.parametrize("name, image", [("cup", "cup.png"), ("deep", "deep.tif")])
def test_version_1_pictures_repeat_their_tables(name, image):
    stored = ROOT / "tests/stored/version-1"
    (row,) = (row for row in rows(stored / "batch/metrics.csv") if row["output"] == f"{name}.png")
    found = glscluster.evaluate(stored / "in" / image, stored / f"batch/{name}.png")
    assert (found.summary["centers"], found.summary["palette_id"]) == ("record", row["palette_id"])
    metrics = tallied(found.metrics)
    assert metrics == pytest.approx({key: float(row[key]) for key in metrics}, rel=1e-5)


def test_many_bands(call, ok):
    cube = np.dstack([photo(), photo()[::-1]])
    tifffile.imwrite("cube.tif", cube, photometric="minisblack", planarconfig="contig")
    (made,), (scored,) = ok("cluster cube.tif -k 4"), ok("evaluate cube.tif clustered/cube.png")
    assert (scored["clusters"], scored["bands"]) == (made["clusters"], [1, 2, 3, 4, 5, 6])
    assert tallied(scored["metrics"]) == pytest.approx(made["metrics"])
    found = glscluster.evaluate(cube, TRUTHS[0]).metrics["db"]
    assert found == pytest.approx(davies_bouldin_score(cube.reshape(-1, 6), TRUTHS[0].ravel()))
    call("evaluate cube.tif clustered/cube.png --centers picture").fails_with(1, "--centers means")


@pytest.mark.parametrize("options", ["-k 6", "-k 3 --alpha cut", "--palette 000,fff"])
def test_a_translucent_picture_keeps_its_faint_clusters(ok, options):
    alpha = np.repeat([0, 40, 100, 255], 30).astype(np.uint8)
    save("a.png", np.dstack([photo(), np.tile(alpha, (80, 1))]))
    (made,) = ok(f"cluster a.png {options}")
    Image.open("clustered/a.png").convert("RGBA").save("rgba.png")
    cases = ["clustered/a.png", *["rgba.png --centers picture", "rgba.png"] * (options == "-k 6")]
    for words in cases:
        (scored,) = ok(f"evaluate a.png {words}")
        assert (scored["k"], scored["excluded_pixels"]) == (made["k"], made["excluded_pixels"])
        assert scored["metrics"]["mse"] == pytest.approx(made["metrics"]["mse"], rel=2e-3)


def test_each_page_meets_its_own_picture(ok):
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", np.stack([photo(), 255 - photo()[::-1]]), photometric="rgb")
    made = ok("cluster in -k 3 --page all")
    for page in (1, 2):
        (scored,) = ok(f"evaluate in clustered --page {page}")
        assert tallied(scored["metrics"]) == pytest.approx(made[page - 1]["metrics"])


@pytest.mark.parametrize("separator", [",", ";", " ", "\t", ", "])
def test_rows_of_decimal_values_are_centres(ok, separator):
    centres = [[120, 85, 56], [30, 40.5, 20], [200, 180, 160]]
    Path("centres.txt").write_text("\n".join(separator.join(map(str, row)) for row in centres))
    (scored,) = ok("evaluate --centers centres.txt", save("a.png", photo()))
    assert [cluster["center"] for cluster in scored["clusters"]] == centres
    squared = naive.squared_distances(ROWS.astype(float), np.array(centres))
    assert scored["metrics"]["mse"] == pytest.approx(squared.min(axis=1).mean())


def test_a_stack_is_scored_from_its_folder_or_its_files(ok):
    bands = zip(("B2", "B3", "B4"), np.moveaxis(photo(), 2, 0), strict=True)
    files = [str(save(f"scene/a_{name}.png", band)) for name, band in bands]
    (made,) = ok("cluster scene --stack --bands B4,B2 --nodata 9 -k 3 -o out.png")
    for image in (["scene"], files):
        (scored,) = ok("evaluate --stack", *image, "out.png")
        assert (scored["centers"], scored["band_names"]) == ("record", ["B4", "B2"])
        assert scored["excluded_pixels"] == (photo()[..., [0, 2]] == 9).any(axis=2).sum() > 0
        assert scored["metrics"]["mse"] == pytest.approx(made["metrics"]["mse"])
    (fitted,) = ok("evaluate --stack -k 2", *files)
    in_python = glscluster.evaluate(files, stack=True, k=2)[0]
    assert fitted["metrics"] == in_python.metrics and len(in_python.centers[0]) == 3


def test_each_object_has_its_own_notes_even_where_the_terminal_abridges_them(call):
    for number in range(7):
        save(f"in/{number}.png", stripes(RED, BLUE))
    done = call("evaluate in -k 2,3 --format json")
    assert [len(each["notes"]) for each in done.json] == [0, 1] * 7
    assert "only 2 distinct" in done.json[-1]["notes"][0] and done.err.count("only 2") < 7


def test_maps_on_one_grid_get_a_note_and_their_areas_are_not_added_up(call, ok):
    Path("in").mkdir()
    for band in range(2):
        save_map(f"in/{band}.tif", land()[0][..., band : band + 1])
    Path("centres.txt").write_text("900\n1700\n")
    assert all("--stack" in each["notes"][-1] for each in ok("evaluate in --centers centres.txt"))
    assert "Area" not in call("evaluate in --centers centres.txt").out
    assert "stack=True" in glscluster.compare("in", methods="kmeans", runs=1).notes[0]
