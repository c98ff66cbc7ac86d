"""Calibrating a model's chances on labelled frames.

Training weights rare classes up, so no temperature alone makes their chances true. The map is a
matrix on the log-chances (Dirichlet calibration), and Platt scaling for an unknown thing.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from uncert_seg_ros.perception.segmenter import Segmenter

_VALUES = 12_000_000  # that are kept of all frames together
_MAX_PIXELS_A_FRAME = 2000
_LEAST_PIXELS = 100  # of a class; with fewer, its chance is not fitted
_STEPS, _BATCH, _RATE = 500, 1024, 0.03
_PRIOR_FRAMES = 0.5  # how hard the matrix is held at a plain temperature
_TINY = 1e-30


@dataclass(frozen=True)
class ChanceMap:
    """Classes: softmax(matrix · logits + bias). Unknown: sigmoid(slope · logit + shift)."""

    matrix: np.ndarray
    bias: np.ndarray
    unknown_slope: float = 1
    unknown_shift: float = 0

    @classmethod
    def identity(cls, classes: int, unknown: tuple[float, float] = (1, 0)) -> "ChanceMap":
        return cls(np.eye(classes, dtype=np.float32), np.zeros(classes, np.float32), *unknown)


@dataclass(frozen=True)
class _Pixels:
    """A pixel's chance is a mix of its four nearest cells', so the fit sees all four."""

    logits: np.ndarray  # N×4×K, less their mean over the classes
    shares: np.ndarray  # N×4, each times its cell's chance of being a known thing
    truth: np.ndarray  # N×K, one-hot

    def __getitem__(self, rows: np.ndarray | slice) -> "_Pixels":
        return _Pixels(self.logits[rows], self.shares[rows], self.truth[rows])

    def mixed(self, chances: np.ndarray) -> np.ndarray:
        return np.asarray((self.shares[:, None] @ chances)[:, 0].clip(1e-4, 1 - 1e-4))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def _nearest_cells(pixels: np.ndarray, side: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis: two cells for each pixel, and their shares in it."""
    place = ((pixels + 0.5) * cells / side - 0.5).clip(0, cells - 1)
    first = place.astype(np.intp)
    second, beyond = np.minimum(first + 1, cells - 1), (place - first).astype(np.float32)
    return np.stack([first, second], axis=1), np.stack([1 - beyond, beyond], axis=1)


def _sampled(
    chances: np.ndarray, known: np.ndarray, truth: np.ndarray, count: int, rng: np.random.Generator
) -> _Pixels:
    """Mostly where the model doubts or sees a rare class. The truth has no say, so no bias."""
    drawn, classes = (
        tuple(rng.integers(side, size=20 * count) for side in truth.shape),
        len(chances),
    )
    (rows, row_shares), (columns, column_shares) = (
        _nearest_cells(*axis) for axis in zip(drawn, truth.shape, known.shape, strict=True)
    )
    nearest = chances[:, rows[:, 0], columns[:, 0]]
    best, doubt = nearest.argmax(axis=0), 1 - nearest.max(axis=0) / nearest.sum(axis=0)
    interest = (doubt + 0.03) / np.sqrt(np.bincount(best)[best])
    kept = (rng.random(len(best)) < count * interest / interest.sum()) & (truth[drawn] < classes)
    around = rows[kept, :, None], columns[kept, None, :]
    logits = np.log(chances.transpose(1, 2, 0)[around].reshape(-1, 4, classes))
    shares = row_shares[kept, :, None] * column_shares[kept, None, :] * known[around]
    one_hot = truth[drawn][kept, None] == np.arange(classes)
    return _Pixels(logits - logits.mean(axis=2, keepdims=True), shares.reshape(-1, 4), one_hot)


def _best_sharpness(pixels: _Pixels) -> float:
    some, tried = pixels[:: len(pixels.truth) // 5000 + 1], np.geomspace(0.05, 50, 40).tolist()
    fits = [np.log(some.mixed(_softmax(s * some.logits))[some.truth]).sum() for s in tried]
    return float(tried[int(np.argmax(fits))])


def _fitted_change(pixels: _Pixels, frames: int, rng: np.random.Generator) -> np.ndarray:
    """K×(K+1), from the identity and no bias: Adam on each class's binary cross-entropy.

    Unlike the softmax's own, that loss makes up for what the unknown takes from a class.
    """
    classes = pixels.truth.shape[1]
    spread = pixels.logits.std() * np.sqrt(classes)
    units = np.append(np.full(classes, 1 / spread), 1).astype(np.float32)
    change, mean, square = np.zeros((3, classes, classes + 1), np.float32)
    for step in range(1, _STEPS + 1):
        batch = pixels[rng.integers(len(pixels.truth), size=_BATCH)]
        logits = batch.logits.reshape(-1, classes)
        inputs = np.pad(logits, ((0, 0), (0, 1)), constant_values=1) * units
        chances = _softmax(logits + inputs @ change.T).reshape(batch.logits.shape)
        mixed = batch.mixed(chances)
        pull = ((mixed - batch.truth) / (mixed * (1 - mixed)))[:, None] * batch.shares[..., None]
        pull = chances * (pull - (pull * chances).sum(axis=2, keepdims=True))
        slope = pull.reshape(-1, classes).T @ inputs / _BATCH
        slope += change * _PRIOR_FRAMES / (frames * classes**2)
        mean, square = 0.9 * mean + 0.1 * slope, 0.99 * square + 0.01 * slope**2
        rate = _RATE * min(1, 2 * (1 - step / _STEPS)) * np.sqrt(1 - 0.99**step)
        change -= rate * mean / (np.sqrt(square) + 1e-8)
    return np.asarray(change * units)


def fit_class_chances(
    segmenter: Segmenter,
    frames: Iterable[tuple[np.ndarray, np.ndarray]],
    count: int,
    unknown: tuple[float, float] = (1, 0),
) -> ChanceMap | None:
    """From `count` frames with their class ids; None if they hold too few labelled pixels.

    `segmenter` has the identity map, and `unknown` is the slope and shift that it will get.
    """
    classes, rng = len(segmenter.model.info.class_names), np.random.default_rng(0)
    each, parts = min(_MAX_PIXELS_A_FRAME, _VALUES // (4 * classes * max(count, 1)) + 1), []
    for rgb, truth in frames:
        chances = np.asarray(segmenter(rgb).grid_chances) + np.float32(_TINY)
        known = np.ones_like(chances[0])
        if len(chances) > classes:
            logit = np.log(chances[classes]) - np.log(chances[:classes].sum(axis=0))
            known -= sigmoid(unknown[0] * logit + unknown[1])
        parts.append(vars(_sampled(chances[:classes], known, truth, each, rng)))
    if not parts:
        return None
    pixels = _Pixels(**{key: np.concatenate([part[key] for part in parts]) for key in parts[0]})
    # Or a class that these frames happen to lack would lose all its chance.
    is_seen = pixels.truth.sum(axis=0) >= _LEAST_PIXELS
    pixels = pixels[is_seen[pixels.logits.argmax(axis=2)].all(axis=1)]
    if len(pixels.truth) < _LEAST_PIXELS:
        return None
    sharpness = _best_sharpness(pixels)
    pixels.logits[:] *= sharpness
    change = _fitted_change(pixels, count, rng)
    change[~is_seen] = change[is_seen].mean(axis=0)
    matrix = sharpness * (np.eye(classes) + change[:, :-1]) @ (np.eye(classes) - 1 / classes)
    return ChanceMap(matrix.astype(np.float32), change[:, -1], *unknown)
