"""The blocked cells of the map. Each keeps the exact place of its foot, and what is known of it."""

from enum import IntEnum

import numpy as np

OBSTACLE = np.dtype(
    [
        ("place", "<c16"),
        ("last_seen", "<f8"),
        ("shown", "<f4"),  # seconds of frames that have shown it
        ("missed", "<f4"),  # seconds of frames that have shown ground there since
        ("height", "<f4"),
        ("width", "<f4"),  # of the whole thing, when its foot last showed; 0 if unknown
        ("why", "u1"),
        ("label", "u1"),
        ("source", "u1"),
        ("hangs", "?"),
    ],
    align=True,
)
CONFIRMED = 0.15  # seconds of frames, so at least two
ONE_FRAME = 0.1  # seconds for which a frame counts at most
RECALLED = 0.55  # seconds within which a second sighting confirms the first
TRUSTED_HEIGHT = 0.8  # the share of a thing's height that surely shows
_BYTES = np.dtype((np.void, OBSTACLE.itemsize))


class Source(IntEnum):
    FOOT = 0  # it was seen, or measured by depth
    FARTHEST = 1  # the thing reached under the picture, so it is no farther than this
    NEAREST = 2  # and no nearer than this, which holds only while it shows


def is_confirmed(obstacles: np.ndarray) -> np.ndarray:
    return np.asarray(obstacles["shown"] >= np.float32(CONFIRMED))


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """As bytes, since NumPy copies records field by field."""
    return np.concatenate([part.view(_BYTES) for part in parts]).view(OBSTACLE)
