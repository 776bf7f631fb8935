"""Slow, obvious twins of the kernels. Points are rows."""

import itertools

import numpy as np


def squared_distances(points, centres):
    return ((np.asarray(points, float)[:, None] - np.asarray(centres, float)) ** 2).sum(axis=2)


def squared_error(points, weights, centres):
    return weights @ squared_distances(points, centres).min(axis=1)


def means(points, weights, labels):
    return np.array(
        [np.average(points[labels == j], 0, weights[labels == j]) for j in np.unique(labels)]
    )


def scatter(points, weights, labels):
    """The squared error about each cluster's own mean."""
    centres = means(points, weights, labels)[np.unique(labels, return_inverse=True)[1]]
    return weights @ ((points - centres) ** 2).sum(axis=1)


def lloyd_step(points, weights, centres):
    return means(points, weights, squared_distances(points, centres).argmin(axis=1))


def transfers(points, weights, labels, k):
    """Hartigan's method, trying every move in full."""
    labels, before = labels.copy(), None
    while not np.array_equal(labels, before):
        before = labels.copy()
        for i in range(len(points)):
            trials = [np.where(np.arange(len(points)) == i, j, labels) for j in range(k)]
            labels = min(trials, key=lambda trial: scatter(points, weights, trial))
    return labels


def terms(points, weights, centres):
    """The fields of `Terms`, for nearest centres."""
    squared = squared_distances(points, centres)
    labels, errors = squared.argmin(axis=1), squared.min(axis=1)
    used, radii = np.unique(labels), means(np.sqrt(errors), weights, labels)
    gaps = np.sqrt(squared_distances(centres[used], centres[used])) + np.diag([np.inf] * len(used))
    db = ((radii[:, None] + radii) / gaps).max(axis=1).mean()
    mse = np.average(errors, weights=weights)
    return len(centres) - len(used), mse, radii.max(), radii.mean(), gaps.min(), db


def curve_code(steps, axis_of_bit, shift_of_bit):
    digits = (
        steps[axis] >> shift & 1 for axis, shift in zip(axis_of_bit, shift_of_bit, strict=True)
    )
    return int("".join(map(str, digits)), 2)


def matched(stones, leader):
    left = list(map(tuple, stones))
    return np.array([left.pop(squared_distances(left, [own]).argmin()) for own in leader])


def leaders(gaps, neighbours):
    return np.argsort(gaps, axis=1)[:, :neighbours].min(axis=1)


def cheapest_merger(shares, centres, covariances, saved_entropy):
    """The two Gaussians that lose least by Runnalls' bound, less some entropy of their shares."""

    def loss(pair):
        pair = list(pair)
        between = np.cov(centres[pair].T, aweights=shares[pair], bias=True)
        joint = np.average(covariances[pair], 0, shares[pair]) + between
        widening = np.linalg.slogdet(joint)[1] - np.linalg.slogdet(covariances[pair])[1]
        saved = np.log(shares[pair].sum() / shares[pair])
        return shares[pair] @ (widening / 2 - saved_entropy * saved)

    return min(itertools.combinations(range(len(shares)), 2), key=loss)


def site_measures(image, included, y, x, steps):
    """A pixel's depth, contrast and roughness. The first two steps lead to next neighbours."""

    def offset(down, across):
        place = y + down, x + across
        is_inside = 0 <= place[0] < included.shape[0] and 0 <= place[1] < included.shape[1]
        return image[place] - image[y, x] if is_inside and included[place] else 0 * image[y, x]

    pairs = np.array([[offset(*step), offset(*-step)] for step in steps])
    both = np.concatenate([pairs, pairs - pairs.mean(axis=2, keepdims=True)])
    depths = [-a @ b / max(np.linalg.norm(a), np.linalg.norm(b), 1e-15) for a, b in both]
    contrast = np.linalg.norm(pairs[:2], axis=2).max()
    return max(0, *depths), contrast, np.linalg.norm(pairs[:2].mean(axis=(0, 1)))


def measures(points, labels, centres, weights=(0.3, 0.3, 0.4)):
    points = np.asarray(points, float)
    distances = np.linalg.norm(points - centres[labels], axis=1)
    used = np.unique(labels)
    radii = np.array([distances[labels == j].mean() for j in used])
    gaps = np.sqrt(squared_distances(centres[used], centres[used]))
    np.fill_diagonal(gaps, np.inf)
    mse, d_max, j_e, d_min = (distances**2).mean(), radii.max(), radii.mean(), gaps.min()
    greys = (points.round().astype(int) @ [299, 587, 114] + 500) // 1000
    within = sum((labels == j).mean() * entropy(greys[labels == j]) for j in used)
    return {
        "mse": mse,
        "psnr": 10 * np.log10(255**2 / (mse / 3)),
        "cf1": weights[0] * d_max + weights[1] * (255 - d_min) + weights[2] * j_e,
        "cf2": (d_max + j_e) / d_min,
        "cf3": j_e * (d_max / d_min) * (d_max + 255 - d_min + mse),
        "db": ((radii[:, None] + radii) / gaps).max(axis=1).mean(),
        "entropy": within + entropy(labels),
    }


def entropy(values):
    shares = np.unique(values, axis=0, return_counts=True)[1] / len(values)
    return -(shares * np.log2(shares)).sum()


def fuzzy_step(points, weights, centres, m):
    distances = np.sqrt(squared_distances(points, centres))
    memberships = 1 / ((distances[:, :, None] / distances[:, None, :]) ** (2 / (m - 1))).sum(axis=2)
    pulls = memberships**m * weights[:, None]
    return pulls.T @ points / pulls.sum(axis=0)[:, None]


def greedy_seeds(points, weights, draws):
    def draw(masses, uniform):
        return points[np.searchsorted(masses.cumsum(), uniform * masses.sum(), "right")]

    centres = [draw(weights, draws[0, 0])]
    for row in draws[1:]:
        errors = squared_distances(points, centres).min(axis=1)
        options = [draw(weights * errors, uniform) for uniform in row]
        left = weights @ np.minimum(errors[:, None], squared_distances(points, options))
        centres.append(options[left.argmin()])
    return np.array(centres)
