"""The known kinds of place, and how far a frame's descriptor lies from the nearest."""

from dataclasses import dataclass, replace

import numpy as np

_DIRECTIONS = 64
_FRAMES_PER_PLACE = 40
_MAX_PLACES, _MAX_ADDED_PLACES = 12, 32
_LEAST_PLACE_SHARE = 0.02
_BLOCK = 4096  # frames at a time


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    lengths = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1)
    return np.maximum(lengths - 2 * points @ centres.T, 1e-9)


def _k_means(points: np.ndarray, count: int) -> np.ndarray:
    """Seeded with far-apart points, so that a small unlike place gets a centre of its own."""
    centres = points.mean(axis=0, keepdims=True)
    for _ in range(count - 1):
        farthest = _squared_distances(points, centres).min(axis=1).argmax()
        centres = np.vstack([centres, points[farthest]])
    for _ in range(20):
        nearest = _squared_distances(points, centres).argmin(axis=1)
        centres = np.stack([points[nearest == k].mean(axis=0) for k in np.unique(nearest)])
    return centres


def _principal_axes(residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising variances, and their directions as columns."""
    if len(residuals) < residuals.shape[1] / 2:  # far quicker for short footage
        _, lengths, rows = np.linalg.svd(residuals, full_matrices=False)
        return lengths[::-1] ** 2 / len(residuals), rows[::-1].T
    variances, vectors = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    return variances, vectors


@dataclass(frozen=True)
class Places:
    """A Mahalanobis distance with one covariance for all places: a few directions and a floor."""

    scale: np.ndarray  # D
    directions: np.ndarray  # r×D, orthonormal
    shrink: np.ndarray  # r; how much of each direction whitening takes away
    places: np.ndarray  # k×D, whitened

    @classmethod
    def fit(cls, descriptors: np.ndarray, frames: int, common_only: bool = False) -> "Places":
        """`descriptors` may hold several variants of each of `frames` frames."""
        spread = descriptors.std(axis=0, dtype=np.float64)
        scale = 1 / (spread + 0.1 * spread.mean() + 1e-12)
        points = descriptors * scale
        centres = _k_means(points, int(np.clip(frames // _FRAMES_PER_PLACE, 1, _MAX_PLACES)))
        residuals = points - centres[_squared_distances(points, centres).argmin(axis=1)]
        variances, vectors = _principal_axes(residuals)
        rank = max(1, min(_DIRECTIONS, frames // 3, points.shape[1] // 2))
        floor = variances[:-rank].max(initial=1e-9)
        shrink = 1 - np.sqrt(floor / np.maximum(variances[-rank:], floor))
        # A place of a few stray frames would call everything like them known.
        shares = np.bincount(_squared_distances(points, centres).argmin(axis=1)) / len(points)
        centres = centres[np.flatnonzero(shares >= _LEAST_PLACE_SHARE)] if common_only else centres
        unplaced = cls(scale, vectors[:, -rank:].T, shrink, centres)
        return cls(scale, unplaced.directions, shrink, unplaced.whiten(centres / scale))

    def whiten(self, descriptors: np.ndarray) -> np.ndarray:
        points = descriptors * self.scale
        return points - (points @ self.directions.T * self.shrink) @ self.directions

    def distances(self, descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For N×D descriptors, the distance to the nearest place, and its index."""
        blocks = (descriptors[at : at + _BLOCK] for at in range(0, len(descriptors) + 1, _BLOCK))
        squared = np.concatenate([_squared_distances(self.whiten(b), self.places) for b in blocks])
        return np.sqrt(squared.min(axis=1)), squared.argmin(axis=1)

    def locate(self, descriptors: np.ndarray) -> dict[str, np.ndarray]:
        """What the places add to a reading."""
        return dict(zip(("distance", "place"), self.distances(descriptors), strict=True))

    def reaching(self, descriptors: np.ndarray, reach: float) -> "Places":
        """With places added until each descriptor lies within `reach` of one."""
        wider, points = self, self.whiten(descriptors)
        for _ in range(_MAX_ADDED_PLACES):
            distances = wider.distances(descriptors)[0]
            if distances.max() <= reach:
                break
            around = np.linalg.norm(points - points[distances.argmax()], axis=1) <= reach
            wider = replace(wider, places=np.vstack([wider.places, points[around].mean(axis=0)]))
        return wider
