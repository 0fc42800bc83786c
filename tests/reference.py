"""Plain float64 twins of the kernels, written from the definitions."""

import numpy as np
from scipy import ndimage
from scipy.special import logsumexp
from scipy.stats import norm


def log_joints(x, weights, means, variances):
    x = np.asarray(x, float)[:, None]
    return np.log(weights) + norm.logpdf(x, means, np.sqrt(variances)).sum(axis=2)


def log_densities(x, *mixture):
    return logsumexp(log_joints(x, *mixture), axis=1)


def statistics(x, weights, means, variances, each=None):
    """Σγ, Σγz and Σγz²."""
    gamma = posteriors(x, weights, means, variances)
    if each is not None:
        gamma *= each[:, None]
    z = (np.asarray(x, float)[:, None] - means) / np.sqrt(variances)
    return gamma.sum(axis=0), *(np.einsum("tk,tkd->kd", gamma, z**power) for power in (1, 2))


def improved_vector(x, weights, means, variances):
    counts, first, second = statistics(x, weights, means, variances)
    blocks = [
        first / np.sqrt(weights)[:, None],
        (second.T - counts).T / np.sqrt(2 * weights)[:, None],
    ]
    vector = np.ravel(blocks) / len(x)
    vector = np.sign(vector) * np.sqrt(np.abs(vector))
    return vector / np.linalg.norm(vector)


def corners(shape, extent, step):
    rows, columns = (range(0, side - extent + 1, step) for side in shape[:2])
    return [(y, x) for y in rows for x in columns]


def sift(image, step, size, smoothing):
    image, sigma = image.astype(float), size * smoothing
    if sigma:
        image = ndimage.gaussian_filter(
            image, sigma, mode="nearest", radius=int(np.ceil(3 * sigma))
        )
    dy, dx = np.gradient(image)
    magnitude = np.hypot(dx, dy)
    magnitude[magnitude < 1e-4] = 0
    # VLFeat's cubic, which is within 0.007 of atan2.
    ratio = (abs(dx) - abs(dy) - 2**-23) / (abs(dx) + abs(dy) + 2**-23)
    angle = np.pi / 4 + 0.1821 * ratio**3 - 0.9675 * ratio
    angle = np.where(dx < 0, np.pi - angle, angle) * np.where(dy < 0, -1, 1)
    distance = (angle[..., None] * 4 / np.pi - np.arange(8) + 4) % 8 - 4
    planes = magnitude[..., None] * np.maximum(1 - abs(distance), 0)
    offsets = np.arange(1 - size, size)
    for axis in (0, 1):
        planes = ndimage.convolve1d(planes, 1 - abs(offsets) / size, axis, mode="nearest")
    window = [np.exp(-0.5 * ((offsets / size - c) / 2) ** 2).mean() for c in (-1.5, -0.5, 0.5, 1.5)]
    found = []
    for y, x in corners(image.shape, 3 * size + 1, step):
        cells = planes[y::size, x::size][:4, :4] * np.outer(window, window)[..., None]
        clipped = np.minimum(cells.ravel() / (np.linalg.norm(cells) + 2**-23), 0.2)
        found.append(clipped / (np.linalg.norm(clipped) + 2**-23))
    return np.reshape(found, (-1, 128))


def color_statistics(image, step, size):
    found = []
    for y, x in corners(image.shape, 4 * size, step):
        cells = image[y : y + 4 * size, x : x + 4 * size].astype(float).reshape(4, size, 4, size, 3)
        found.append(np.dstack([cells.mean(axis=(1, 3)), cells.std(axis=(1, 3))]))
    return np.reshape(found, (-1, 96))


def patches(image, step, size, noise):
    found = []
    for y, x in corners(image.shape, size, step):
        patch = image[y : y + size, x : x + size].astype(float).ravel()
        contrast = np.sqrt(patch.var() + noise**2)
        found.append(
            [*(patch - patch.mean()) / contrast / size, patch.mean(), np.log(contrast) / 4]
        )
    return np.reshape(found, (-1, size * size + 2))


def relative_error(actual, expected):
    return np.linalg.norm(np.subtract(actual, expected)) / np.linalg.norm(expected)


def posteriors(x, *mixture):
    joints = log_joints(x, *mixture)
    return np.exp(joints - logsumexp(joints, axis=1, keepdims=True))


def adapted(x, prior, relevance, iterations):
    """MAP adaptation, from the raw sums Σγ, Σγx and Σγx²."""
    x, current = np.asarray(x, float), prior
    weights, means, variances = prior
    for _ in range(iterations):
        gamma = posteriors(x, *current)
        held = gamma.sum(axis=0)[:, None] + relevance
        centres = (gamma.T @ x + relevance * means) / held
        squares = (gamma.T @ x**2 + relevance * (variances + means**2)) / held
        current = held[:, 0] / (len(x) + len(weights) * relevance), centres, squares - centres**2
    return current


def filter_responses(image, filters, offsets, step, noise=None):
    """With ``noise``, those of contrast-normalised patches."""
    size = filters.shape[1]
    rows = np.lib.stride_tricks.sliding_window_view(image.astype(float), (size, size))
    rows = rows[::step, ::step].reshape(-1, size**2)
    if noise is not None:
        rows = patches(image, step, size, noise)[:, :-2]
    return rows @ filters.reshape(len(filters), -1).T + offsets


def spline_basis(y, knots, basis, support="between", linear_term=True):
    """Each basis function at each value of one dimension: (T, K), or (T, K − 1) if natural."""
    y = np.asarray(y, float)[:, None]
    if basis == "natural":
        # From the truncated-power form, so that nothing is shared with SciPy's splines.
        def powers(x):
            cubes = np.maximum(x - knots, 0) ** 3
            ramps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
            return np.hstack([np.ones_like(x), x, ramps[:, :-1] - ramps[:, -1:]])

        return (powers(y) @ np.linalg.inv(powers(knots[:, None])))[:, 1:]
    ends = np.append(knots[1:], np.inf) if support == "between" else np.inf
    degree = {"binary": 0, "linear": 1, "cubic": 3}[basis]
    terms = (y - knots) ** degree * ((knots <= y) & (y < ends))
    return np.hstack([y, terms[:, 1:]]) if linear_term else terms


def best_shared_stump(bins, signs, weights):
    """JointBoost's round, by its definition: the feature, and each example's score by class."""
    constants = (weights * signs).sum(axis=0) / weights.sum(axis=0)

    def best_cut(feature, subset):
        found = []
        for cut in np.unique(bins[feature])[:-1]:
            scores = np.tile(constants, (len(signs), 1))
            for side in (bins[feature] <= cut, bins[feature] > cut):
                own = np.ix_(side, subset)
                scores[own] = np.average(signs[own], weights=weights[own])
            found.append(((weights * (signs - scores) ** 2).sum(), feature, subset, scores))
        return min(found, key=lambda own: own[0])

    def grow(feature):
        best = (np.inf, feature, [], None)
        while rest := [c for c in range(signs.shape[1]) if c not in best[2]]:
            new = min((best_cut(feature, [*best[2], c]) for c in rest), key=lambda own: own[0])
            if new[0] >= best[0]:
                break
            best = new
        return best

    _, feature, _, scores = min(map(grow, range(len(bins))), key=lambda own: own[0])
    return feature, scores
