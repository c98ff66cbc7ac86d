import json
import zlib

import av
import cv2
import numpy as np
import pytest
from video import packets

from uncert_seg_ros.odd.camera.table import CameraHealth
from uncert_seg_ros.odd.frame_statistics import FrameStatistics, thumbnail
from uncert_seg_ros.odd.settings import MonitorSettings
from uncert_seg_ros.synthetic.harmless import compressed, exposed, noisy

SETTINGS = MonitorSettings()


@pytest.fixture(scope="module")
def drive(clear):
    return [cv2.resize(rgb, (320, 180), interpolation=cv2.INTER_AREA) for rgb in clear]


@pytest.fixture(scope="module")
def parked(drive):
    """A live sensor's pictures of one view."""
    rng = np.random.default_rng(0)
    return [noisy(drive[9], 1.5, rng) for _ in range(30)]


def statistics(rgb):
    return FrameStatistics(np.zeros(1), {}, zlib.crc32(rgb.tobytes()), thumbnail(rgb), rgb)


def faults(pictures, rate, moving=None, is_video=False):
    """`moving` is one value, or one for each picture."""
    health = CameraHealth(is_video)
    motion = moving if isinstance(moving, list) else [moving] * len(pictures)
    pairs = zip(pictures, motion, strict=True)
    return [health.fault(statistics(rgb), 1 / rate, moves, SETTINGS) for rgb, moves in pairs]


def through_h264(pictures, key_every=10, quality=26):
    decoder = av.CodecContext.create("h264", "r")
    stream = (av.Packet(content) for _, content in packets(pictures, "h264", key_every, quality))
    return [f.to_ndarray(format="rgb24") for packet in stream for f in decoder.decode(packet)]


def with_clock(rgb, index):
    return cv2.putText(rgb.copy(), f"12:00:{index:03}", (5, 18), 0, 0.6, (255,) * 3, 2)


def stuck(part):
    def make(frames, index):
        rgb = frames[index % 30].copy()
        rgb[part] = frames[0][part]
        return rgb

    return make


FROZEN = {
    "clock": lambda x, i: with_clock(x[9], i),
    "hunting exposure": lambda x, i: exposed(x[9], 1 + 0.03 * np.sin(i / 2)),
    "jumping exposure": lambda x, i: exposed(x[9], 1 + 0.03 * (-1) ** i),
    "every second frame stale": lambda x, i: x[i // 2 % 30] if i % 2 else x[9],
    "every second frame upside down": lambda x, i: x[9][::-1].copy() if i % 2 else x[i // 2 % 30],
    **{f"ring of {n}": lambda x, i, n=n: x[i % n] for n in (2, 3, 4)},
}
BROKEN = {
    **{name: (make, "frozen") for name, make in FROZEN.items()},
    "nine tenths": (stuck(np.s_[18:]), "frozen"),
    "lower half": (stuck(np.s_[90:]), "stuck"),
    "left half": (stuck(np.s_[:, :160]), "stuck"),
    **{
        f"one in {n} black": (lambda x, i, n=n: x[i % 30] * (i % n > 0), "flickers") for n in (2, 3)
    },
}


@pytest.mark.parametrize("rate", [10, 30])
@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_camera_is_named_within_a_second_and_until_it_mends(drive, name, rate):
    make, word = BROKEN[name]
    mended = (drive * 2)[4 : 4 + 3 * rate // 2]
    found = faults(drive[10:20] + [make(drive, i) for i in range(2 * rate)] + mended, rate)
    assert not any(found[:10]) and not found[-1]
    assert all(word in fault for fault in found[9 + rate : 10 + 2 * rate])


@pytest.mark.parametrize("name", FROZEN)
def test_an_encoder_does_not_hide_it(drive, name):
    pictures = through_h264(drive[:10] + [FROZEN[name](drive, i) for i in range(25)])
    found = faults(pictures, 10, is_video=True)
    assert not any(found[:10]) and all("frozen" in fault for fault in found[19:])


def test_two_black_frames_every_eight_tenths_of_a_second_are_a_flicker(drive):
    found = faults([drive[i % 30] * (i % 24 > 1) for i in range(100)], 30)
    assert all("flickers" in fault for fault in found[24:])


def test_a_raw_ring_is_a_fault_on_a_parked_robot_too(parked):
    assert all("come back" in fault for fault in faults(parked[:3] * 10, 10, moving=False)[9:])


@pytest.mark.parametrize("rate", [10, 30])
@pytest.mark.parametrize("quality", [None, 80])
def test_a_parked_robots_live_sensor_is_sound_unless_odom_says_that_it_moves(parked, rate, quality):
    parked = [compressed(rgb, quality) for rgb in parked] if quality else parked
    assert not any(faults(parked, rate))
    assert "while the robot moves" in faults(parked, rate, moving=True)[-1]


def test_a_live_sensor_may_hunt_and_stand_under_flickering_lamps(parked):
    rows = np.linspace(0, 12, 180)[:, None, None]
    hunting = [exposed(rgb, 1 + 0.03 * np.sin(i / 2)) for i, rgb in enumerate(parked)]
    banded = [
        rgb * (0.85 + 0.15 * np.sin(rows + i * 2 * np.pi / 3)) for i, rgb in enumerate(parked)
    ]
    assert not any(faults(hunting, 10) + faults([x.astype(np.uint8) for x in banded], 10))


def test_a_driver_that_sends_each_frame_thrice_is_sound(drive, parked):
    assert not any(faults([rgb for rgb in drive for _ in range(3)], 30, moving=True))
    assert not any(faults([rgb for rgb in parked for _ in range(3)], 30))


def test_behind_an_encoder_one_far_walker_shows_that_the_camera_lives(drive):
    walker = [
        cv2.rectangle(drive[9].copy(), (130 + i, 95), (134 + i, 107), (230, 230, 60), -1)
        for i in range(30)
    ]
    assert not any(faults(through_h264(walker), 10, is_video=True))


def test_after_wheel_slip_a_live_sensor_is_trusted_as_soon_as_the_robot_stands(parked):
    found = faults(parked * 2, 10, ([True] * 10 + [False] * 10) * 3)
    assert all(found[9::20]) and not any(found[13::20] + found[19::20])


def test_after_wheel_slip_behind_an_encoder_the_robot_gets_one_more_try(drive):
    motion = ([True] * 10 + [False] * 50) * 2 + [True] * 5
    found = faults(drive[:1] * 120 + drive[1:6], 10, motion, is_video=True)
    assert all(found[5:38]) and not any(found[41:64])
    assert all(found[65:120]) and not any(found[120:])


def test_a_robot_that_stood_behind_an_encoder_may_drive_off(drive):
    motion = [False] * 40 + [None] * 3 + [True] * 5
    assert not any(faults(drive[:1] * 43 + drive[1:6], 10, motion, is_video=True))


@pytest.mark.parametrize("name", ["clock", "lower half", "ring of 3", "one in 3 black"])
def test_a_stored_state_goes_on_as_the_live_one(drive, name):
    pictures = drive[:3] + [BROKEN[name][0](drive, i) for i in range(12)]
    health, found = CameraHealth(), []
    for rgb in pictures:
        health = CameraHealth.restored(json.loads(json.dumps(health.snapshot())))
        found.append(health.fault(statistics(rgb), 0.1, None, SETTINGS))
    assert found == faults(pictures, 10) and found[-1]


@pytest.mark.parametrize("moving", [None, True])
def test_at_night_a_few_moving_lamps_show_that_the_camera_lives(moving):
    places = np.random.default_rng(0).integers((20, 60), (440, 190), (80, 2)).tolist()

    def lamps(index):
        rgb = np.full((288, 512, 3), 4, np.uint8)
        rgb[200:, 150:350] = 30 + index % 5  # the headlamps' light
        for x, y in places:
            rgb[y : y + 2, x + index : x + index + 2] = 90
        return rgb

    pictures = [lamps(index) for index in range(45)]
    assert not any(faults(pictures, 30, moving, is_video=True))


@pytest.mark.parametrize("key_every", [2, 4])
def test_the_key_frames_of_a_poor_stream_are_no_motion(drive, key_every):
    pictures = through_h264(drive[:10] + drive[9:10] * 20, key_every, quality=36)
    assert "frozen" in faults(pictures, 10, moving=True, is_video=True)[-1]
