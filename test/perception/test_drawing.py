import numpy as np
import pytest
from ground import Box, Camera

from uncert_seg_ros.perception.drawing import overlay


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_doubt_is_striped_on_any_ground_and_the_picture_shows_between_the_stripes(grey):
    seen, rgb = Camera().sees(), np.full((288, 512, 3), grey, np.uint8)
    seen.coarse_score[:, 256:] = 1
    drawn = overlay(rgb, seen)
    assert np.ptp(drawn[:, :256]) == 255 and (drawn[:, :256] == grey).mean() > 0.6
    assert np.ptp(drawn[:, 256:]) == 0 and (rgb == grey).all()


def test_the_free_space_and_the_clear_path_are_drawn_where_they_lie():
    camera, rgb = Camera(), np.zeros((288, 512, 3), np.uint8)
    seen, free = camera.sees(), camera.ground(Box(5, width=100, top=3))
    seen.coarse_score[:] = 1
    path = free.in_picture([(2.09, 0.5), (4, 0.5), (4, -0.5), (2.09, -0.5)])
    green = overlay(rgb, seen, free.outline, path)[..., 1] > 100
    assert np.abs(np.flatnonzero(green[:, 100]) - (144 + 300 / 5)).max() < 4
    assert np.abs(np.flatnonzero(green[:, 256])[-2:].max() - 287) < 4
    assert np.abs(np.abs(np.flatnonzero(green[244]) - 256) - 50).max() < 6
