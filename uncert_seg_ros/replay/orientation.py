"""Whether a camera is on its side or upside down, which only the network can tell for sure."""

from collections.abc import Callable, Iterator

import numpy as np

from uncert_seg_ros.perception.prediction import Prediction

_TURNS = {
    1: "on its side: turn its picture by 90° anticlockwise",
    2: "upside down: turn its picture by 180°",
    3: "on its side: turn its picture by 90° clockwise",
}
_POOR, _CLEAR_GAIN = 0.5, 0.3  # of the expected accuracy


def orientation_notes(
    found: Prediction, segment: Callable[[np.ndarray], Prediction]
) -> Iterator[str]:
    if not found.expected_accuracy < _POOR:
        return
    turned = {n: segment(np.rot90(found.coarse_image, n).copy()).expected_accuracy for n in _TURNS}
    best = max(turned, key=turned.__getitem__)
    if turned[best] > max(_POOR, found.expected_accuracy + _CLEAR_GAIN):
        yield (
            f"the camera is {_TURNS[best]} before the node gets it. In the last frame that raises "
            f"the expected accuracy from {found.expected_accuracy:.0%} to {turned[best]:.0%}"
        )
