import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from uncert_seg_ros.odd.camera.table import CameraHealth
from uncert_seg_ros.odd.frame_statistics import thumbnail
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.synthetic.harmless import compressed, noisy


def faults(pictures, rate, moving=None):
    health, found = CameraHealth(), []
    for rgb in pictures:
        small, checksum = thumbnail(rgb), zlib.crc32(rgb.tobytes())
        frame = SimpleNamespace(
            picture=rgb, thumbnail=small, contrast=small.std(), checksum=checksum
        )
        found.append(health.fault(frame, 1 / rate, moving, MonitorSettings()))
    return found


def under_a_clock(frames, index):
    return cv2.putText(frames[0].copy(), f"12:00:{index:03}", (10, 30), 0, 1, (255,) * 3, 2)


def mostly_stuck(frames, index):
    return np.vstack([frames[index % len(frames)][:36], frames[0][36:]])


BROKEN = {
    "clock": (under_a_clock, "frozen"),
    "nine tenths": (mostly_stuck, "frozen"),
    **{f"ring of {n}": (lambda x, i, n=n: x[i % n], "frozen") for n in (2, 3, 4)},
    **{
        f"one in {n} black": (lambda x, i, n=n: x[i % 30] * (i % n > 0), "flickers") for n in (2, 3)
    },
}


@pytest.mark.parametrize("rate", [10, 30])
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_camera_is_named_within_a_second_and_until_it_mends(clear, name, rate):
    make, word = BROKEN[name]
    found = faults(clear[10:20] + [make(clear, i) for i in range(2 * rate)] + clear[4:], rate)
    assert not any(found[:10]) and not found[-1]
    assert all(word in fault for fault in found[9 + rate : 10 + 2 * rate])


@pytest.mark.parametrize("rate", [10, 30])
@pytest.mark.parametrize("quality", [None, 80])
def test_a_parked_robots_live_sensor_is_sound_unless_odom_says_that_it_moves(clear, rate, quality):
    rng = np.random.default_rng(0)
    parked = [noisy(clear[0], 1.5, rng) for _ in range(rate)]
    parked = [compressed(rgb, quality) for rgb in parked] if quality else parked
    assert not any(faults(parked, rate))
    assert "while the robot moves" in faults(parked, rate, moving=True)[-1]


def test_a_driver_that_sends_each_frame_thrice_is_sound(clear):
    assert not any(faults([rgb for rgb in clear for _ in range(3)], 30, moving=True))
