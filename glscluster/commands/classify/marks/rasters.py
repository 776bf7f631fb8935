"""Marks that are pixels: paint on a layer, a painted copy of the image, or a label image."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from glscluster.commands.classify.marks.strokes import SAME_PAINT, Paint, Strokes, pixels_of_pieces
from glscluster.commands.classify.options import MAX_CLASSES
from glscluster.core.points import spread_over
from glscluster.errors import InputError
from glscluster.image.colour.scale import as_bytes
from glscluster.image.decoded import Decoded
from glscluster.measures.tally import entropy

ROUNDING = 4  # By how much an editor's decoder may differ from ours in an unpainted pixel.
MIN_CHANGE = 24  # A copy's pixel that changed by less is at most the faint rim of a stroke.
SAMPLED_PIXELS = 100_000  # The pixels that tell which form a file is.
MIN_CLEAR_SHARE = 0.9  # A file that is less transparent may be a copy of an image with a mask.
MAX_CANDIDATES = 400  # The colours that are tested for being paints.
MAX_PAINTS = 32
MAX_STROKES_PER_PIXEL = 0.05  # With more, a file of many values is a picture and not labels.
BLEND_PIXELS = 24  # Of each candidate, in the test of whether it is a blend.
BLEND_DISTANCE = 12  # How near a blend lies to the line between its two colours.
MIN_BLEND_SHARE = 0.02  # Of the strokes that it lies in, a colour with less is only their rim.
MIN_FLAT_SHARE = 0.05  # Of the pixels of opaque strokes.
MAX_TRANSLUCENCY = 0.25
MIN_ENTROPY_DROP = 0.5  # In bits.
NOT_MARKS = (
    "it is neither paint on a transparent layer, a lossless copy of the image with opaque paint, "
    "nor a label image"
)


def read_raster(
    decoded: Decoded, read_indices: Callable[[], Decoded], read_image: Callable[[], Decoded | None]
) -> Strokes:
    """Return the strokes in a `decoded` file, whichever of the three forms it has.

    `read_indices` decodes it again, without looking up its palette. `read_image` decodes the image
    that was marked, or returns `None` if the file cannot be a copy of that.
    """
    if decoded.is_lossy:
        raise InputError("lossy formats blur paint, so save it as PNG")
    alpha = decoded.opacity()
    samples = decoded.take(decoded.bands_in_use(None))
    if samples.shape[2] not in (1, 3):
        raise InputError(NOT_MARKS)
    if decoded.included is not None and samples.shape[2] == 3:
        alpha = np.where(decoded.included, 255 if alpha is None else alpha, 0).astype(np.uint8)
    if decoded.is_premultiplied:
        samples = decoded.unmultiplied(samples)

    colours = _as_rgb(samples, decoded.white)
    is_layer = alpha is not None and (_subsample(alpha) == 0).mean() > MIN_CLEAR_SHARE
    image = None if is_layer else read_image()
    if image is not None and (strokes := _on_deep_grey(samples, image)):
        return strokes
    ground = None if image is None else _unpainted(colours, alpha, image)
    if ground is not None:
        return _painted_on(colours, ground, alpha)
    if alpha is not None:
        return _on_a_layer(colours, alpha)
    if samples.shape[2] == 1 or all((samples[..., 0] == samples[..., n]).all() for n in (1, 2)):
        values = samples[..., 0]
        is_marked = values > 0 if decoded.included is None else (values > 0) & decoded.included
        return _label_image(values, is_marked)
    indices = read_indices().samples
    if indices.shape[2] == 1 and _commonest(_subsample(indices)) == 0:
        return _label_image(indices[..., 0], indices[..., 0] > 0, colours)
    sampled = _packed(_subsample(colours))
    plain = _commonest(sampled)
    if plain not in (0, 0xFFFFFF) and (sampled == plain).mean() < 0.5:
        raise InputError(NOT_MARKS)
    return _painted_on(colours, np.broadcast_to(_unpacked(plain), colours.shape), None)


def _unpainted(colours: ndarray, alpha: ndarray | None, image: Decoded) -> ndarray | None:
    """Return the image as it was before it was painted on, or `None` if the file is no copy."""
    shown = _as_rgb(image.take(image.bands_in_use(None)), image.white)
    sampled = _subsample(colours)
    before = _subsample(shown)
    # A plain ground, such as black, may be alike in the image and in any form of marks.
    plain = _unpacked(_commonest(_packed(sampled)))
    is_telling = _difference(before, plain) > 2 * ROUNDING
    if alpha is not None:
        is_telling &= _subsample(alpha) > 0
    if (_difference(sampled, before)[is_telling] <= ROUNDING).sum() > is_telling.sum() / 4:
        return shown
    # A viewer may have stretched a grey image. What is still grey is then unpainted.
    is_grey = _difference(sampled, sampled[:, :1]) == 0
    is_picture = is_grey.mean() > 0.5 and len(np.unique(sampled[is_grey, 0])) > MAX_PAINTS
    if image.model == "grey" and is_picture and _difference(colours, colours[..., :1]).any():
        return np.broadcast_to(colours[..., :1] // 2 + colours[..., 1:2] // 2, colours.shape)
    return None


def _on_deep_grey(samples: ndarray, image: Decoded) -> Strokes | None:
    """Return the strokes if `samples` are a deep grey `image`, painted with a few whole values.

    Such an image may use so little of its range that 8 bits show neither it nor the paint.
    """
    before = image.take(image.bands_in_use(None))
    if samples.dtype == np.uint8 or samples.shape[2] != 1 or before.shape[2] != 1:
        return None
    is_changed = (samples != before)[..., 0]
    # A plain ground, such as black, may be alike in the image and in a label image.
    is_telling = _subsample(before[..., 0]) != _commonest(_subsample(samples))
    if 2 * _subsample(is_changed)[is_telling].sum() >= is_telling.sum():
        return None
    paints = np.unique(samples[is_changed])
    if len(paints) > MAX_PAINTS or (paints % 1).any():
        return None
    return _label_image(samples[..., 0], is_changed)


def _label_image(values: ndarray, is_marked: ndarray, colours: ndarray | None = None) -> Strokes:
    """Return strokes whose classes are their `values`, which a palette may show in `colours`."""
    distinct, firsts, numbers = np.unique(values[is_marked], return_index=True, return_inverse=True)
    if len(distinct) > MAX_CLASSES or (distinct % 1).any():
        raise InputError(NOT_MARKS)
    paints = [Paint(value=int(value)) for value in distinct]
    if colours is not None:
        shown = map(tuple, colours[is_marked][firsts].tolist())
        paints = [paint._replace(colour=each) for paint, each in zip(paints, shown, strict=True)]
    labels = np.zeros(values.shape, np.uint8)
    labels[is_marked] = numbers + 1
    strokes = Strokes.of_labels(labels, paints)
    if len(paints) > MAX_PAINTS and len(strokes.paints) > MAX_STROKES_PER_PIXEL * labels.size:
        raise InputError(NOT_MARKS)
    return strokes


def _on_a_layer(colours: ndarray, alpha: ndarray) -> Strokes:
    """Return the strokes on a transparent layer, where they are at least half their opacity."""
    rows, columns, pieces, _ = pixels_of_pieces(alpha > 0)
    opacity = alpha[rows, columns]
    peaks = np.zeros(pieces.max(initial=0) + 1, np.uint8)
    np.maximum.at(peaks, pieces, opacity)
    kept = opacity > np.maximum(peaks[pieces] // 2, alpha.max() // 8)
    place = rows[kept], columns[kept]
    # Some programs fade a stroke's colour along with its opacity, to that of the clear pixels.
    clear = colours[np.divmod(alpha.argmin(), alpha.shape[1])].astype(float)
    unfaded = clear + (colours[place] - clear) * (255 / opacity[kept, None])
    is_possible = np.abs(unfaded - as_bytes(unfaded)).max(initial=0) <= SAME_PAINT
    if is_possible and _is_simpler(as_bytes(unfaded), colours[place]):
        colours = colours.copy()
        colours[place] = as_bytes(unfaded)
    return _strokes_by_paint(colours, None, *place, pieces[kept])


def _painted_on(colours: ndarray, ground: ndarray, alpha: ndarray | None) -> Strokes:
    """Return the strokes where `colours` differ from the `ground` that they were painted on."""
    is_changed = _difference(colours, ground) >= MIN_CHANGE
    if alpha is not None:
        is_changed &= alpha > 0
    rows, columns, pieces, _ = pixels_of_pieces(is_changed)
    place = rows, columns
    if len(rows) and _is_flat(colours, rows, columns).mean() < MIN_FLAT_SHARE:
        # Little is opaque. A pure paint lies where the change would leave the colour cube.
        under = ground[place].astype(float)
        change = colours[place] - under
        room = np.where(change > 0, 255 - under, under)
        opacity = (np.abs(change) / (room + 1)).max(axis=1, keepdims=True)
        pure = as_bytes(under + change / opacity)
        if _is_simpler(pure, colours[place]):
            layer = np.zeros((*is_changed.shape, 4), np.uint8)
            layer[place] = np.hstack([pure, as_bytes(255 * opacity)])
            return _on_a_layer(layer[..., :3], layer[..., 3])
    return _strokes_by_paint(colours, ground, rows, columns, pieces)


def _strokes_by_paint(
    colours: ndarray, ground: ndarray | None, rows: ndarray, columns: ndarray, pieces: ndarray
) -> Strokes:
    """Return the strokes among some painted pixels, given the connected piece of each.

    A soft brush blends its paint with the `ground` or with other paint. Those pixels are unmarked.
    """
    own = colours[rows, columns]
    candidates, nearest = _candidate_paints(own)
    is_flat = _is_flat(colours, rows, columns)
    piece_sizes = np.bincount(pieces)

    paints = []
    labels = np.zeros(colours.shape[:2], np.uint8)
    for number, colour in enumerate(candidates):
        (members,) = np.nonzero(nearest == number)
        if is_flat[members].mean() < 0.5:
            touched = np.unique(pieces[members])
            if len(members) < MIN_BLEND_SHARE * piece_sizes[touched].sum():
                continue
            beside = np.setdiff1d(nearest[np.isin(pieces, touched)], [-1, number])
            some = members[spread_over(len(members), BLEND_PIXELS)]
            under = None if ground is None else ground[rows[some], columns[some]]
            if _are_blends(own[some], under, candidates[beside[:MAX_PAINTS]]).mean() > 0.5:
                continue
            if ground is not None and _shows_through(
                ground[rows[members], columns[members]], own[members]
            ):
                raise InputError(NOT_MARKS)
        paints.append(Paint(tuple(colour.tolist())))
        if len(paints) > MAX_PAINTS:
            raise InputError(NOT_MARKS)
        labels[rows[members], columns[members]] = len(paints)
    return Strokes.of_labels(labels, paints)


def _is_flat(colours: ndarray, rows: ndarray, columns: ndarray) -> ndarray:
    """Return whether each of some pixels has the colour of the next in its row and its column."""
    own = colours[rows, columns]
    right = colours[rows, np.minimum(columns + 1, colours.shape[1] - 1)]
    below = colours[np.minimum(rows + 1, len(colours) - 1), columns]
    return (_difference(own, right) == 0) & (_difference(own, below) == 0)


def _is_simpler(colours: ndarray, others: ndarray) -> bool:
    """Return whether some `colours` have clearly less entropy than the `others`."""
    own, other = (
        entropy(np.unique(_packed(rows // 8), return_counts=True)[1]) for rows in (colours, others)
    )
    return own < other - MIN_ENTROPY_DROP


def _candidate_paints(colours: ndarray) -> tuple[ndarray, ndarray]:
    """Return the commonest of some `colours`, none near another, and each row's one, or -1."""
    packed, numbers, counts = np.unique(_packed(colours), return_inverse=True, return_counts=True)
    distinct = _unpacked(packed)
    nearest = np.full(len(distinct), -1)
    left = np.argsort(-counts, kind="stable")
    firsts: list[int] = []
    while len(left) and len(firsts) < MAX_CANDIDATES:
        is_near = _difference(distinct[left], distinct[left[0]]) <= SAME_PAINT
        nearest[left[is_near]] = len(firsts)
        firsts.append(left[0])
        left = left[~is_near]
    return distinct[firsts], nearest[numbers]


def _are_blends(colours: ndarray, ground: ndarray | None, others: ndarray) -> ndarray:
    """Return whether each of `colours` lies between two `others`, or one and its `ground`."""
    starts = np.broadcast_to(others, (len(colours), *others.shape))
    if ground is not None:
        starts = np.concatenate([starts, ground[:, None]], axis=1)
    starts = starts[:, :, None].astype(float)
    lines = others - starts
    offsets = colours[:, None, None] - starts
    shares = (offsets * lines).sum(axis=3) / ((lines**2).sum(axis=3) + 1e-9)
    distances = np.linalg.norm(offsets - shares[..., None] * lines, axis=3)
    return ((distances < BLEND_DISTANCE) & (shares > 0) & (shares < 1)).any(axis=(1, 2))


def _shows_through(ground: ndarray, colours: ndarray) -> bool:
    """Return whether some `colours` follow their `ground`, as those of a translucent paint do."""
    offsets = ground - ground.mean(axis=0)
    variation = (offsets**2).sum()
    return (offsets * colours).sum() > MAX_TRANSLUCENCY * variation > ROUNDING**2 * BLEND_PIXELS


def _as_rgb(samples: ndarray, white: int | None) -> ndarray:
    """Return one band or three as (height, width, 3) uint8."""
    if samples.dtype != np.uint8:
        samples = as_bytes(np.nan_to_num(samples * np.float32(255 / (white or 1))))
    return np.broadcast_to(samples, (*samples.shape[:2], 3))


def _subsample(pixels: ndarray) -> ndarray:
    """Return the same few pixels of any array of this height and width, a row each."""
    height, width = pixels.shape[:2]
    return pixels[np.divmod(spread_over(height * width, SAMPLED_PIXELS), width)]


def _difference(one: ndarray, other: ndarray) -> ndarray:
    """Return the greatest difference in any channel, between two arrays of uint8 colours."""
    differences = np.maximum(one, other) - np.minimum(one, other)
    return np.maximum(np.maximum(differences[..., 0], differences[..., 1]), differences[..., 2])


def _commonest(values: ndarray) -> Any:
    """Return the mode of some numbers."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()].item()


def _packed(colours: ndarray) -> ndarray:
    """Return each of some `colours` as the number 0xRRGGBB."""
    return colours @ np.array([1 << 16, 1 << 8, 1], np.int32)


def _unpacked(numbers: ndarray | int) -> ndarray:
    """Undo `_packed`."""
    return (np.asarray(numbers)[..., None] >> [16, 8, 0]).astype(np.uint8)
