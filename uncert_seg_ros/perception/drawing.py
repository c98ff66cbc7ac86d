"""Pictures for people."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from uncert_seg_ros.perception.classes import UNCERTAIN_ID, Colour
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import Size, scale_image

UNCERTAIN_COLOUR = (255, 255, 255)
FREE_SPACE_COLOUR = (0, 255, 170)
STATE_COLOURS = {
    "in_odd": (30, 130, 76),
    "leaving_odd": (200, 125, 0),
    "out_of_odd": (200, 40, 40),
    "unknown": (105, 110, 120),
}


def colour_labels(labels: np.ndarray, colours: Sequence[Colour]) -> np.ndarray:
    palette = np.zeros((256, 1, 3), np.uint8)
    palette[: len(colours), 0] = colours
    palette[UNCERTAIN_ID] = UNCERTAIN_COLOUR
    return cv2.LUT(cv2.cvtColor(labels, cv2.COLOR_GRAY2RGB), palette)


@lru_cache(maxsize=4)
def _stripes(size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Their picture and mask. White beside black shows on any ground."""
    phase = (np.add.outer(*map(np.arange, size)) // max(1, round(min(size) / 360)) % 8)[..., None]
    return np.uint8(255) * (phase < 2).repeat(3, axis=2), (phase[..., 0] < 3).view(np.uint8)


def hatch(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Draws stripes on the picture where the boolean mask is set."""
    stripes, drawn = _stripes(mask.shape)
    return cv2.copyTo(stripes, drawn & mask, picture)


def draw_free_space(
    picture: np.ndarray, outline: np.ndarray, path: np.ndarray | None = None
) -> np.ndarray:
    """Draws the free space's far edge and the clear path, both N×2 shares of the picture."""
    width = max(1, round(min(picture.shape[:2]) / 240))
    for line, is_closed in ((outline, False), (path, True)):
        if line is not None and len(line):
            points = [np.rint(line * picture.shape[1::-1] - 0.5).astype(np.int32)]
            cv2.polylines(picture, points, is_closed, (0, 0, 0), width + 2, cv2.LINE_AA)
            cv2.polylines(picture, points, is_closed, FREE_SPACE_COLOUR, width, cv2.LINE_AA)
    return picture


def overlay(
    rgb: np.ndarray,
    prediction: Prediction,
    outline: np.ndarray | None = None,
    path: np.ndarray | None = None,
) -> np.ndarray:
    """Class colours over the frame, at the prediction's size. Uncertain pixels are hatched."""
    frame, doubt = scale_image(rgb, prediction.size), prediction.uncertain
    colours = colour_labels(prediction.labels, prediction.info.class_colours)
    picture = cv2.addWeighted(frame, 0.45, colours, 0.55, 0)
    picture = hatch(cv2.copyTo(frame, doubt.view(np.uint8), picture), doubt)
    return picture if outline is None else draw_free_space(picture, outline, path)


def with_state(picture: np.ndarray, state: str, detail: str = "") -> np.ndarray:
    """The picture under a banner in the state's colour."""
    banner = np.full((26, picture.shape[1], 3), STATE_COLOURS[state], np.uint8)
    text = f"{state}  {detail}"
    cv2.putText(banner, text, (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3, 1, cv2.LINE_AA)
    return np.vstack([banner, picture])
