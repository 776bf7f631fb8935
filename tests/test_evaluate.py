from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import adjusted_rand_score, davies_bouldin_score, rand_score

import glscluster
from glscluster.clustering import agreement
from tests import naive
from tests.samples import BLUE, RED, photo, save, stripes

ROWS = photo().reshape(-1, 3)
TRUTHS = [photo()[..., 0] // 70, (np.indices((80, 120)).sum(axis=0) // 50).astype(np.uint8)]


@pytest.mark.parametrize("dense_cells", [0, agreement.DENSE_CELLS])
@pytest.mark.parametrize("form", ["indexed", "rgb", "labels", "deep labels"])
def test_pillows_clustering_scores_as_in_scikit_learn(ok, form, dense_cells, monkeypatch):
    monkeypatch.setattr(agreement, "DENSE_CELLS", dense_cells)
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
    assert evaluated["metrics"] == pytest.approx(clustered["metrics"])
    assert all(
        evaluated[key] == clustered[key]
        for key in ("clusters", "k", "excluded_pixels", "palette_id")
    )


def test_folders_are_matched_by_record_and_by_name(call, ok):
    save("in/a.png", photo())
    save("in/a.bmp", photo()[::2])
    clustered = ok("cluster in -k 3 --labels --masks")
    assert [each["metrics"] for each in ok("evaluate in clustered")] == [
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
    assert glscluster.evaluate(photo(), result).metrics == pytest.approx(result.metrics)
    with pytest.raises(glscluster.OptionError, match="record, means"):
        glscluster.evaluate(photo(), result.labels, centers=result.centers)


def test_very_large_labels_stay_apart():
    for dtype in (np.uint32, np.int64):
        assert glscluster.evaluate(photo(), TRUTHS[0].astype(dtype) + 2**25).k == 4
