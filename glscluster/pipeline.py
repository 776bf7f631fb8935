"""The paper's four steps."""

from collections.abc import Callable
from dataclasses import dataclass, field

from glscluster.clustering.budget import EFFORTS
from glscluster.clustering.choose_k import Survey, score_each_k
from glscluster.clustering.cloud import Cloud
from glscluster.clustering.colours import Colours
from glscluster.clustering.kmeans import kmeans
from glscluster.clustering.searching import fit_without_search, search_centres
from glscluster.images.palette import Palette
from glscluster.images.scale import Scale
from glscluster.images.spaces import Space
from glscluster.labelling import Labelling, finish
from glscluster.methods import method_named
from glscluster.optimizers.search import Search
from glscluster.settings import MOST_CLUSTERS, Settings


@dataclass
class Fit:
    labelling: Labelling
    search: Search | None = None
    unrefined: Palette | None = None  # The search's centres, where k-means undoes their objective.
    k_scores: dict[int, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def fit(
    colours: Colours,
    scale: Scale,
    settings: Settings,
    survey: Callable[[], Survey],
    *,
    has_excluded: bool = False,
) -> Fit:
    # 1. A Gaussian mixture predicts the number of clusters.
    k_scores = score_each_k(survey(), settings.max_k) if settings.k == "auto" else {}
    wanted = min(k_scores, key=k_scores.__getitem__) if settings.k == "auto" else settings.k
    k = min(wanted, len(colours), MOST_CLUSTERS - has_excluded)

    fitted = fit_centres(colours, Space(settings.color_space, scale), k, settings)
    fitted.k_scores = k_scores
    fitted.notices[:0] = _notices_about_k(k, wanted, len(colours), settings)
    return fitted


def fit_centres(colours: Colours, space: Space, k: int, settings: Settings) -> Fit:
    cloud = Cloud(space.points(colours.samples), colours.weights, codes=colours.codes)
    box = space.box(colours.samples)
    search = unrefined = None
    if k == len(colours):
        centres = cloud.points.T
    elif k == 1:
        centres = kmeans(cloud, box[:1])
    elif not method_named(settings.method).searches:
        centres = fit_without_search(cloud, k, box, settings)
    else:
        # 2. The optimiser, by default GPC steered by GLS, searches for k centres.
        search = search_centres(cloud, k, box, settings)
        # 3. At the end of its budget it hands over the best that it found.
        centres = search.best.reshape(k, 3)
        # 4. k-means refines them...
        if settings.refine:
            if settings.objective != "mse":
                unrefined = Palette(space.samples(centres.T).T, space.scale, space.name)
            centres = kmeans(cloud, centres, EFFORTS[settings.effort].tolerance)

    # ... and every colour gets the label of its nearest centre.
    are_means = settings.method != "fcm" and (search is None or settings.refine)
    labelling, moved = finish(colours, cloud, space, centres, are_means=are_means)
    notices = []
    if len(labelling.palette) < k:
        notices.append(f"its colours are too close, for their range, to make {k} clusters")
    elif moved and not are_means:
        notices.append(f"{moved} empty or repeated centre(s) moved to the worst-served colours")
    return Fit(labelling, search, unrefined, notices=notices)


def _notices_about_k(k: int, wanted: int, distinct: int, settings: Settings) -> list[str]:
    if k == distinct < wanted:
        return [f"there are only {distinct} distinct colour(s), so k is {k}, not {wanted}"]
    if k < wanted:
        return [f"excluded pixels take one of the {MOST_CLUSTERS} palette entries, so k is {k}"]
    if settings.k == "auto" and k == settings.max_k < distinct:
        return [f"k came out at its limit of {k}; a higher --max-k may find more colours"]
    return []
