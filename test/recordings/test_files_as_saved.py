"""Each input as a tool really saves it, against the pictures that went in."""

import io
import shutil
import sqlite3
import struct
from types import SimpleNamespace

import cv2
import mcap.writer
import numpy as np
import pytest
import zstandard
from messages import encoded, file_bytes, gradient, stamped, write_bag, write_ros1_bag
from PIL import Image
from rosbags import rosbag1

from uncert_seg_ros import InputError
from uncert_seg_ros.perception.decoding import Decoder, decode
from uncert_seg_ros.perception.image_files import read_rgb
from uncert_seg_ros.recordings.inputs import open_recording
from uncert_seg_ros.recordings.message_types import typestore

RGB, KIND = gradient(), "sensor_msgs/msg/Image"
PICTURES = [RGB + index for index in range(6)]


def assert_read(path, **options):
    recording = open_recording(path, **options)
    assert np.array_equal([frame.read() for frame in recording.frames()], PICTURES)
    assert not recording.notes


def write_mcap(path, payloads, ros1=False):
    with path.open("wb") as file:
        writer = mcap.writer.Writer(file, chunk_size=4000)
        writer.start()
        name, language = ("sensor_msgs/Image", "ros1msg") if ros1 else (KIND, "ros2msg")
        schema = writer.register_schema(name, language, b"")
        channel = writer.register_channel("/camera", "ros1" if ros1 else "cdr", schema)
        for time, payload in payloads:
            writer.add_message(channel, time, payload, time)
        writer.finish()
    return path


def serialised(ros1=False):
    for _, time, image in stamped(PICTURES):
        image.header.seq = 0
        store = typestore(ros1)
        yield time, bytes((store.serialize_ros1 if ros1 else store.serialize_cdr)(image, KIND))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(3, np.rot90(RGB, 2)), (6, np.rot90(RGB)), (8, np.rot90(RGB, -1)), (2, RGB[:, ::-1])],
)
def test_exif_turns(kind, orientation, stored):
    exif, content = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(content, kind, exif=exif.tobytes(), quality=98)
    found = decode(SimpleNamespace(format="jpeg", data=content.getvalue()))
    assert np.abs(found.astype(int) - RGB).max() <= 8


def test_messages_stored_out_of_order(tmp_path):
    payloads = list(serialised())
    assert_read(write_mcap(tmp_path / "a.mcap", payloads[3:] + payloads[:3]))
    file = next(write_bag(tmp_path / "bag", stamped(PICTURES)).glob("*.db3"))
    with sqlite3.connect(file) as database:
        database.execute("UPDATE messages SET id = id + 100 WHERE id <= 3")
    database.close()
    assert_read(file)


def test_padded_cdr_and_ros1_in_mcap(tmp_path):
    assert_read(write_mcap(tmp_path / "a.mcap", ((t, x + bytes(7)) for t, x in serialised())))
    assert_read(write_mcap(tmp_path / "b.mcap", serialised(ros1=True), ros1=True))


def test_the_realsense_sdk_adds_a_number_and_records_depth_as_mono16(tmp_path):
    with rosbag1.Writer(tmp_path / "a.bag") as writer:
        colour, depth = (
            writer.add_connection(f"/device_0/{name}_0/image/data", KIND, typestore=typestore(True))
            for name in ("sensor_1/Color", "sensor_0/Depth")
        )
        for (time, payload), (_, _, image) in zip(serialised(True), stamped(PICTURES), strict=True):
            writer.write(colour, time, payload + struct.pack("<f", 0.001))
            image.encoding, image.header.seq = "mono16", 0
            writer.write(depth, time, typestore(True).serialize_ros1(image, KIND))
    assert_read(tmp_path / "a.bag")
    with pytest.raises(InputError, match=r"\(depth\)"):
        open_recording(tmp_path / "a.bag", depth.topic)


def test_a_rosbag2_folder_named_bag_and_a_split_ros1_bag(tmp_path):
    assert_read(write_bag(tmp_path / "drive.bag", stamped(PICTURES)))
    (tmp_path / "split").mkdir()
    write_ros1_bag(tmp_path / "split/drive_9.bag", stamped(PICTURES)[:3])
    write_ros1_bag(tmp_path / "split/drive_10.bag", stamped(PICTURES)[3:])
    assert_read(tmp_path / "split")


def test_a_compressed_file_is_unpacked_once(tmp_path, monkeypatch, cli):
    bag, opened, real = (
        write_bag(tmp_path / "bag", stamped(PICTURES), compression="FILE"),
        [],
        zstandard.open,
    )
    monkeypatch.setattr(zstandard, "open", lambda path: opened.append(path) or real(path))
    cli("replay", bag, "--out", tmp_path / "out")
    assert len(opened) == 1


def test_a_buffer_with_spare_rows():
    image = encoded(RGB)
    image.data += bytes(4 * image.step)
    assert np.array_equal(decode(image), RGB)


def test_what_compressed_image_transport_stores():
    swapped = SimpleNamespace(
        format="rgb8; tiff compressed ", data=file_bytes(RGB[..., ::-1], "TIFF")
    )
    assert np.array_equal(decode(swapped), RGB)
    grey = SimpleNamespace(
        format="bayer_rggb8; png compressed mono8", data=file_bytes(RGB[..., 0], "PNG")
    )
    assert np.array_equal(decode(grey), RGB[..., [0, 0, 0]])


def test_an_ambiguous_channel_order_is_named_and_can_be_set():
    image = SimpleNamespace(format="rgb8; png compressed rgb8", data=file_bytes(RGB, "PNG"))
    for order, expected, doubts in (("unset", RGB[..., ::-1], 1), ("rgb", RGB, 0)):
        decoder = Decoder(order)
        assert np.array_equal(decoder(image), expected)
        assert sum("channel_order" in doubt for doubt in decoder.doubts) == doubts


def test_a_twelve_bit_camera_is_named_and_can_be_set(tmp_path):
    deep = np.round(RGB * (4095 / 255)).astype("<u2")
    image = SimpleNamespace(**vars(encoded(RGB, "rgb16")) | {"data": deep.tobytes()})
    unset, twelve = Decoder(), Decoder(bit_depth=12)
    assert unset(image).max() <= 16 and "bit_depth" in unset.doubts[0]
    assert np.array_equal(twelve(image), RGB) and not twelve.doubts
    cv2.imwrite(str(tmp_path / "deep.png"), deep[..., ::-1])
    assert np.array_equal(read_rgb(tmp_path / "deep.png", 12), RGB)


def test_masks_beside_their_pictures_are_no_frames(folder_of):
    folder = folder_of(PICTURES)
    for index in range(6):
        shutil.copy(folder / "frame0.png", folder / f"frame{index}_mask.png")
    recording = open_recording(folder)
    assert np.array_equal([frame.read() for frame in recording.frames()], PICTURES)
    assert "6 files are masks" in recording.notes[0]
