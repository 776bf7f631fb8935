"""Slow, obvious twins of the kernels. Points are rows."""

import numpy as np


def squared_distances(points, centres):
    return ((np.asarray(points, float)[:, None] - np.asarray(centres, float)) ** 2).sum(axis=2)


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
