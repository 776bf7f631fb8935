"""Loops over pixels: opacity, error diffusion, and the error that is left."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import inlined, kernel
from glscluster.jit.lanes import bits, group, least, lowest_bit, repeated, where

# The two rows of errors: what each pixel left over, and what it received and then wanted.
MADE = 0
WANTED = 1


@kernel
def clear_hidden(codes: ndarray) -> None:
    """Make the transparent ones 0 among RGBA pixels, each a uint32 with alpha on top."""
    for i in range(len(codes)):
        codes[i] = codes[i] if codes[i] >> 24 else 0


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
    starts: ndarray,
    colours: tuple,
    palette: tuple,
    settings: ndarray,
    errors: ndarray,
    labels: ndarray,
) -> None:
    """Dither strips of rows by serpentine Floyd-Steinberg, least where the image is rough.

    `places` has each pixel's row in `colours`, which holds points, their nearest entries, whether
    they are left undithered, and the axes. `held` is empty, or has a label that a pixel must keep
    or else -1. Neither kind of pixel passes on any error.

    Each strip begins at its row in `starts` and fills its part of `labels`, which has a margin of
    a column at each side. The strips take turns, since each pixel must wait for the one before.

    `palette` holds for each entry the coordinates and the numbers of a group of those nearest to
    it, which are the only ones tried, and its distance from the next ones. `settings` is a
    `dithering.Settings`. `errors` is zeros: for each strip, two flat rows with those margins.
    """
    points, nearest, is_alone, axes = colours
    near, numbers, gaps = palette
    min_strength = settings[0]
    extra_strength = settings[1]
    hiding_roughness = settings[2]
    run_bonus = settings[3]
    max_run_gap = settings[4]
    height, width = places.shape
    for row in range(labels.shape[1]):
        step = 1 - 2 * (row & 1)
        for strip in range(len(starts)):
            _pass_down(errors[strip, MADE], errors[strip, WANTED], len(axes), step)
        for turn in range(width):
            column = width - 1 - turn if row & 1 else turn
            x = np.uint64(column)
            left = np.uint64(max(column - 1, 0))
            right = np.uint64(min(column + 1, width - 1))
            here = np.uint64(column + 1)
            behind = np.uint64(column + 1 - step)
            at = here * np.uint64(len(axes))
            before = behind * np.uint64(len(axes))
            for strip in range(len(starts)):
                y = np.uint64(min(starts[strip] + row, height - 1))
                place = places[y, x]
                own = np.uint32(nearest[place])
                if is_alone[place] or (len(held) > 0 and held[y, x] >= 0):
                    labels[strip, row, here] = own if is_alone[place] else held[y, x]
                    for axis in range(len(axes)):
                        errors[strip, MADE, at + np.uint64(axis)] = 0
                    continue

                # An even slope has no second difference, and it is on those that bands show.
                above = places[np.uint64(max(np.int64(y) - 1, 0)), x]  # type: ignore[index]
                below = places[np.uint64(min(np.int64(y) + 1, height - 1)), x]
                twice = np.float32(2) * points[place, 0]
                roughness = abs(points[places[y, left], 0] + points[places[y, right], 0] - twice)
                roughness += abs(points[above, 0] + points[below, 0] - twice)
                gap = gaps[own]
                hiding = hiding_roughness * gap
                share = min_strength + extra_strength * hiding / (hiding + roughness)

                squared = gap * np.float32(0)
                for axis in range(len(axes)):
                    error = errors[strip, WANTED, at + np.uint64(axis)]
                    error += np.float32(7 / 16) * errors[strip, MADE, before + np.uint64(axis)]
                    errors[strip, WANTED, at + np.uint64(axis)] = error
                    squared += error * error
                share = max(share, np.float32(0)) * gap / np.sqrt(max(squared, gap * gap))

                is_run = group(numbers, own) == np.int32(labels[strip, row, behind])
                distances = where(
                    is_run,
                    -run_bonus * min(gap, max_run_gap) ** 2,
                    repeated(group(near, own, 0), 0),
                )
                for axis in range(len(axes)):
                    wanted = (
                        points[place, axis] + share * errors[strip, WANTED, at + np.uint64(axis)]
                    )
                    errors[strip, WANTED, at + np.uint64(axis)] = wanted
                    offsets = group(near, own, axis) - wanted
                    distances += offsets * offsets
                chosen = np.uint32(lowest_bit(bits(distances <= least(distances))))
                labels[strip, row, here] = numbers[own, chosen]
                for axis in range(len(axes)):
                    wanted = errors[strip, WANTED, at + np.uint64(axis)]
                    errors[strip, MADE, at + np.uint64(axis)] = wanted - near[own, axis, chosen]


@inlined
def _pass_down(made: ndarray, received: ndarray, axes: int, step: int) -> None:
    """Share out the errors `made` in a row among the pixels below, which go the way of `step`."""
    from_left = np.float32(3 / 16 if step > 0 else 1 / 16)
    from_right = np.float32(4 / 16) - from_left
    middle = made[axes:]
    right = made[2 * axes :]
    inner = received[axes:]
    for i in range(len(right)):
        inner[i] = from_left * made[i] + np.float32(5 / 16) * middle[i] + from_right * right[i]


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
