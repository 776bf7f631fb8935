"""Loops over pixels: opacity, error diffusion, and the error that is left."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import kernel
from glscluster.jit.lanes import bits, group, least, lowest_bit, where

FORBIDDEN = np.float32(1e30)  # Farther than any colour.


@kernel
def clear_hidden(codes: ndarray, cleared: ndarray) -> None:
    """Copy RGBA pixels, each a uint32 with alpha on top, and make the transparent ones 0."""
    for i in range(len(codes)):
        cleared[i] = codes[i] if codes[i] >> 24 else 0


@kernel
def count_opacities(codes: ndarray) -> tuple[int, int]:
    """Return how many RGBA pixels, each a uint32, are transparent and how many translucent."""
    transparent = 0
    opaque = 0
    for i in range(len(codes)):
        transparent += codes[i] >> 24 == 0
        opaque += codes[i] >> 24 == 255
    return transparent, len(codes) - transparent - opaque


@kernel
def premultiply(colours: ndarray, rgba: ndarray, grey: ndarray, points: ndarray) -> None:
    """Write each colour's offset from `grey`, and then the length of `grey`, times its opacity.

    All arrays are flat. `colours` and `rgba` have four values a pixel, as `points` has.
    """
    length = np.float32(np.sqrt(grey[0] ** 2 + grey[1] ** 2 + grey[2] ** 2))
    first = grey[0]
    second = grey[1]
    third = grey[2]
    for i in range(len(points) // 4):
        opacity = np.float32(rgba[4 * i + 3]) * np.float32(1 / 255)
        points[4 * i] = (np.float32(colours[4 * i]) - first) * opacity
        points[4 * i + 1] = (np.float32(colours[4 * i + 1]) - second) * opacity
        points[4 * i + 2] = (np.float32(colours[4 * i + 2]) - third) * opacity
        points[4 * i + 3] = length * opacity


@kernel
def diffuse(
    places: ndarray,
    held: ndarray,
    colours: tuple,
    palette: tuple,
    settings: ndarray,
    errors: ndarray,
    labels: ndarray,
) -> None:
    """Dither by serpentine Floyd-Steinberg, least where the image is rough.

    `places` has each pixel's row in `colours`, which holds points, their nearest entries, whether
    they are left undithered, and the axes. `held` is empty, or has a label that a pixel must keep
    or else -1. Neither kind of pixel passes on any error.

    `palette` holds for each entry the coordinates and the numbers of a group of those nearest to
    it, which are the only ones tried, and its distance from the next ones. `settings` is a
    `dithering.Settings`. `errors` is zeros for two rows with a margin.
    """
    points, nearest, is_alone, axes = colours
    near, numbers, gaps = palette
    min_strength = settings[0]
    extra_strength = settings[1]
    hiding_roughness = settings[2]
    reach = settings[3]
    run_bonus = settings[4]
    height, width = places.shape
    for y in range(height):
        here = errors[y & 1]
        below = errors[1 - (y & 1)]
        step = 1 - 2 * (y & 1)
        below[:] = 0
        line = places[y]
        line_above = places[max(y - 1, 0)]
        line_below = places[min(y + 1, height - 1)]
        label = np.int32(-1)
        for turn in range(width):
            column = width - 1 - turn if y & 1 else turn
            x = np.uint64(column)
            place = line[x]
            own = np.uint32(nearest[place])
            if is_alone[place] or (len(held) > 0 and held[y, x] >= 0):
                label = np.int32(own if is_alone[place] else held[y, x])
                labels[y, x] = label
                continue

            # An even slope has no second difference, and it is on those that bands show.
            twice = np.float32(2) * points[place, 0]
            left = points[line[np.uint64(max(column - 1, 0))], 0]
            right = points[line[np.uint64(min(column + 1, width - 1))], 0]
            roughness = abs(left + right - twice)
            roughness += abs(points[line_above[x], 0] + points[line_below[x], 0] - twice)
            gap = gaps[own]
            hiding = hiding_roughness * gap
            share = max(np.float32(0), min_strength + extra_strength * hiding / (hiding + roughness))

            # No entry is tried that is much farther from the pixel than its nearest.
            offsets = group(near, own, 0) - points[place, 0]
            distances = offsets * offsets
            for axis in range(1, len(axes)):
                offsets = group(near, own, axis) - points[place, axis]
                distances += offsets * offsets
            is_near = distances <= least(distances) + reach
            distances = where(is_near, distances * np.float32(0), FORBIDDEN)
            is_run = group(numbers, own) == label
            distances = where(is_run, distances - run_bonus * gap * gap, distances)

            at = np.uint64(column + 1)
            squared = np.float32(1e-12)
            for axis in range(len(axes)):
                squared += here[at, axis] * here[at, axis]
            if squared > gap * gap:
                share *= gap / np.sqrt(squared)
            for axis in range(len(axes)):
                here[at, axis] = points[place, axis] + share * here[at, axis]
                offsets = group(near, own, axis) - here[at, axis]
                distances += offsets * offsets
            chosen = np.uint32(lowest_bit(bits(distances <= least(distances))))
            label = numbers[own, chosen]
            labels[y, x] = label

            ahead = np.uint64(column + 1 + step)
            behind = np.uint64(column + 1 - step)
            for axis in range(len(axes)):
                error = (here[at, axis] - near[own, axis, chosen]) * np.float32(1 / 16)
                here[ahead, axis] += np.float32(7) * error
                below[behind, axis] += np.float32(3) * error
                below[at, axis] += np.float32(5) * error
                below[ahead, axis] += error


@kernel
def tally_labels(
    pixels: ndarray, labels: ndarray, table: ndarray, sums: ndarray
) -> tuple[float, int]:
    """Add each of the (n, 3 or 4) `pixels` to its label's row of `sums`: RGB, and then a count.

    Returns the squared error against the RGBA `table`, as the mean of that over black and that
    over white, and the number of pixels that are not transparent.
    """
    has_alpha = pixels.shape[1] == 4
    error = 0
    visible = 0
    for i in range(len(labels)):
        label = labels[i]
        alpha = np.int64(pixels[i, 3]) if has_alpha else 255
        label_alpha = np.int64(table[label, 3])
        visible += alpha > 0
        sums[label, 3] += 1
        for channel in range(3):
            level = np.int64(pixels[i, channel])
            sums[label, channel] += level
            over_black = level * alpha - table[label, channel] * label_alpha
            over_white = over_black - 255 * (alpha - label_alpha)
            error += over_black * over_black + over_white * over_white
    return error / (2 * 255**2), visible
