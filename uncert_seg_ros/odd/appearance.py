"""How a frame looks, in terms that a reason can name."""

import cv2
import numpy as np

# For each measure: its word when a frame lies below the calibrated range, and when above.
_WORDS = (("darker", "brighter"), ("", "hazier"), ("blurred", "noisier"), ("", "covered"))
_LEAST_GAP = np.array([0.3, 0.1, 0.25, 0.1])
_UNRECOGNISED = 0.08  # the expected accuracy of a turned picture is under this
_BAR_LEVEL, _WIDEST_BAR = 20, 0.23


def appearance(rgb: np.ndarray) -> np.ndarray:
    """Log brightness, haze, log sharpness, and the share of the lower half that is blank."""
    grey = cv2.cvtColor(cv2.resize(rgb, (256, 144)), cv2.COLOR_RGB2GRAY)
    tiles = grey[::2, ::2].reshape(9, 8, 16, 8).swapaxes(1, 2).reshape(-1, 64)
    darkest, brightest = tiles.min(axis=1), tiles.max(axis=1)
    level = cv2.mean(grey)[0] + 1
    fine, coarse = (cv2.norm(grey[:, gap:], grey[:, :-gap], cv2.NORM_L1) + 1 for gap in (1, 6))
    haze = np.sort(darkest[:96])[10] / level  # haze leaves nothing dark in the distance
    return np.array(
        [np.log(level), haze, np.log(fine / coarse), (brightest - darkest < 2)[64:].mean()]
    )


def usual_range(appearances: np.ndarray) -> list[list[float]]:
    return [np.quantile(appearances, share, axis=0).tolist() for share in (0.03, 0.97)]


def _words(found: np.ndarray, usual: list[list[float]]) -> list[str]:
    below, above = found < usual[0] - _LEAST_GAP, found > usual[1] + _LEAST_GAP
    words = [
        pair[int(high)] for pair, low, high in zip(_WORDS, below, above, strict=True) if low or high
    ]
    if {"darker", "hazier", "brighter"} & set(words):  # each of these also blanks some tiles
        words = [word for word in words if word != "covered"]
    return list(filter(None, words))


def differences(rgb: np.ndarray, usual: list[list[float]], expected_accuracy: float) -> str:
    """Such as "darker and blurred"; empty if no measure stands out."""
    if not expected_accuracy < _UNRECOGNISED:
        return " and ".join(_words(appearance(rgb), usual))
    # The measures take the picture to be upright, so only what holds every way up is said.
    small = cv2.resize(rgb, (256, 256))
    first, *turned = (_words(appearance(np.rot90(small, n).copy()), usual) for n in range(4))
    words = [word for word in first if all(word in others for others in turned)]
    return (
        " and ".join(words) or "unlike any that the model knows: check that the camera is upright"
    )


def _bar(lines: np.ndarray) -> int:
    if lines[0].max() > _BAR_LEVEL or lines.max() <= _BAR_LEVEL:
        return 0
    lit = np.flatnonzero(lines.max(axis=1) > _BAR_LEVEL)
    first, last = int(lit[0]), len(lines) - 1 - int(lit[-1])
    is_bar = 0 < min(first, last) <= _WIDEST_BAR * len(lines) and abs(first - last) <= 2
    return max(first, last) if is_bar else 0


def black_bars(rgb: np.ndarray) -> tuple[int, int]:
    """The rows and the columns that a letterbox or a border takes at each of two opposite edges."""
    return _bar(rgb[:, ::8, 1]), _bar(rgb[::8, :, 1].T)
