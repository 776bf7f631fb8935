"""Error diffusion, and the measure of texture that says where it is needed."""

import numpy as np
from numpy import ndarray

from glscluster.jit.compiling import kernel
from glscluster.jit.lanes import bits, group, least, lowest_bit


@kernel
def measure_roughness(lightness: ndarray, roughness: ndarray) -> None:
    """Measure how far each inner pixel is from the mean of its neighbours, across and down.

    An even slope has none, and it is on those that bands show.
    """
    for y in range(len(roughness)):
        above = lightness[y]
        level = lightness[y + 1]
        below = lightness[y + 2]
        line = roughness[y]
        for x in range(len(line)):
            twice = np.float32(2) * level[x + 1]
            line[x] = abs(level[x] + level[x + 2] - twice) + abs(
                above[x + 1] + below[x + 1] - twice
            )


@kernel
def diffuse(
    places: ndarray,
    strengths: ndarray,
    colours: tuple,
    palette: tuple,
    errors: ndarray,
    labels: ndarray,
) -> None:
    """Dither by serpentine Floyd-Steinberg. Each pixel takes its `strengths` of the error.

    `colours` holds each place's point, its nearest centre and whether it is left alone, and the
    axes. `palette` holds for each centre the coordinates and the numbers of a group of those
    nearest to it, the only ones tried, and the squared length to which an error is cut. `errors`
    is zeros for two rows with a margin. A pixel that is left alone passes on no error.
    """
    points, nearest, is_alone, axes = colours
    near, numbers, limits = palette
    height, width = places.shape
    count = len(axes) or points.shape[1]
    for y in range(height):
        here = errors[y & 1]
        below = errors[1 - (y & 1)]
        step = 1 - 2 * (y & 1)
        below[:] = 0
        for turn in range(width):
            x = np.uint64(width - 1 - turn if y & 1 else turn)
            place = places[y, x]
            at = np.uint64(x + np.uint64(1))
            own = np.uint32(nearest[place])
            if is_alone[place]:
                labels[y, x] = own
                continue
            squared = np.float32(1e-12)
            for axis in range(count):
                squared += here[at, axis] * here[at, axis]
            share = strengths[y, x]
            if squared > limits[own]:
                share *= np.sqrt(limits[own] / squared)
            for axis in range(count):
                here[at, axis] = points[place, axis] + share * here[at, axis]
            offsets = group(near, own, 0) - here[at, 0]
            distances = offsets * offsets
            for axis in range(1, count):
                offsets = group(near, own, axis) - here[at, axis]
                distances += offsets * offsets
            chosen = np.uint32(lowest_bit(bits(distances <= least(distances))))
            labels[y, x] = numbers[own, chosen]
            ahead = np.uint64(np.int64(at) + step)
            behind = np.uint64(np.int64(at) - step)
            for axis in range(count):
                error = (here[at, axis] - near[own, axis, chosen]) * np.float32(1 / 16)
                here[ahead, axis] += np.float32(7) * error
                below[behind, axis] += np.float32(3) * error
                below[at, axis] += np.float32(5) * error
                below[ahead, axis] += error
