import io
import json
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from messages import ENCODINGS, encoded, file_bytes, gradient
from PIL import Image

from uncert_seg_ros import InputError
from uncert_seg_ros.perception.decoding import decode
from uncert_seg_ros.perception.drawing import overlay
from uncert_seg_ros.perception.image_files import read_rgb
from uncert_seg_ros.perception.outputs import image_fields
from uncert_seg_ros.pipeline.topics import LABEL_TOPICS

RGB = gradient()


def gap(a, b):
    return np.abs(a.astype(int) - b)[1:-1, 1:-1].max()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(("padding", "big_endian"), [(0, False), (5, True)])
def test_every_encoding_gives_the_rgb8_picture(encoding, padding, big_endian):
    expected = RGB[..., [1, 1, 1]] if "mono" in encoding else RGB
    lossless = encoding.startswith(("rgb", "bgr", "mono"))
    assert gap(decode(encoded(RGB, encoding, padding, big_endian)), expected) <= (
        0 if lossless else 5
    )


@pytest.mark.parametrize(
    ("stored", "name"), [("bgr8", "8UC3"), ("bgra8", "8UC4"), ("bgr16", "16UC3")]
)
def test_opencv_type_names_need_a_channel_order(stored, name):
    message = encoded(RGB, stored)
    message.encoding = name
    with pytest.raises(InputError, match="channel_order"):
        decode(message)
    assert gap(decode(message, "bgr"), RGB) == 0


@pytest.mark.parametrize(
    "message",
    [{"encoding": "16UC1"}, {"encoding": "32FC1"}, {"format": "16UC1; compressedDepth png"}],
)
def test_depth_is_refused_by_name(message):
    with pytest.raises(InputError, match="depth image"):
        decode(SimpleNamespace(**message))


@given(
    st.sampled_from(ENCODINGS), st.integers(0, 8), st.integers(0, 8), st.integers(0, 64), st.data()
)
def test_any_sizes_give_a_whole_picture_or_a_refusal(encoding, height, width, step, data):
    length = data.draw(
        st.sampled_from([1, 1.5, 3]).map(lambda n: int(n * height * step)) | st.integers(0, 600)
    )
    fields = {"height": height, "width": width, "step": step, "is_bigendian": 0}
    try:
        rgb = decode(SimpleNamespace(encoding=encoding, data=bytes(length), **fields))
    except InputError:
        return
    assert (rgb.shape, rgb.dtype) == ((height, width, 3), np.uint8)
    assert length >= height * step >= height * width


@pytest.mark.parametrize(
    ("stored", "kind", "name"),
    [
        (RGB, "JPEG", "jpeg"),
        (RGB, "PNG", "rgb8; png compressed bgr8"),
        (
            np.frombuffer(encoded(RGB, "bayer_grbg8").data, np.uint8).reshape(24, 32),
            "PNG",
            "bayer_grbg8; png compressed ",
        ),
        (
            np.frombuffer(encoded(RGB, "bayer_rggb16").data, "<u2").reshape(24, 32),
            "PNG",
            "bayer_rggb16; png compressed ",
        ),
    ],
)
def test_compressed_images(stored, kind, name):
    assert gap(decode(SimpleNamespace(format=name, data=file_bytes(stored, kind))), RGB) <= 6


def test_oversized_images_are_refused_from_their_header_alone():
    jpeg = bytearray(file_bytes(RGB, "JPEG"))
    size_at = jpeg.index(b"\xff\xc0") + 5
    jpeg[size_at : size_at + 4] = (9000).to_bytes(2, "big") * 2
    raw = SimpleNamespace(encoding="rgb8", height=9000, width=9000)
    for message in (raw, SimpleNamespace(format="jpeg", data=jpeg)):
        with pytest.raises(InputError, match="64 megapixels"):
            decode(message)


def test_a_cut_off_jpeg_is_refused():
    with pytest.raises(InputError, match="cannot be read"):
        decode(SimpleNamespace(format="jpeg", data=file_bytes(RGB, "JPEG")[:-100]))


BRIDGE = """
import io
import json, sys, types, cv_bridge
fields = json.load(sys.stdin)
messages = [types.SimpleNamespace(**m | {"data": bytes.fromhex(m["data"])}) for m in fields]
print(json.dumps([cv_bridge.CvBridge().imgmsg_to_cv2(m, "rgb8").tolist() for m in messages]))
"""


def through_cv_bridge(messages):
    """Debian's cv_bridge belongs to the system's Python."""
    content = json.dumps([vars(m) | {"data": m.data.hex()} for m in messages])
    done = subprocess.run(
        ["/usr/bin/python3", "-I", "-c", BRIDGE], input=content, text=True, capture_output=True
    )
    if "No module named 'cv_bridge'" in done.stderr:
        pytest.skip("cv_bridge is missing: install your system's package 'python3-cv-bridge'")
    assert done.returncode == 0, done.stderr
    return map(np.array, json.loads(done.stdout))


def test_parity_with_cv_bridge():
    noise = np.random.default_rng(0).integers(0, 256, RGB.shape, np.uint8)
    known = [e for e in ENCODINGS if e not in ("uyvy", "yuv422_yuy2", "yuyv") and e[:2] != "nv"]
    messages = [encoded(noise, encoding) for encoding in known]
    for message, theirs in zip(messages, through_cv_bridge(messages), strict=True):
        assert gap(decode(message), theirs) <= 1, message.encoding


def test_cv_bridge_reads_every_output(segmenter):
    outputs = [*(getattr(segmenter(RGB), x) for x in LABEL_TOPICS), overlay(RGB, segmenter(RGB))]
    messages = [
        SimpleNamespace(data=pixels.tobytes(), **image_fields(pixels)) for pixels in outputs
    ]
    for ours, theirs in zip(outputs, through_cv_bridge(messages), strict=True):
        assert (np.atleast_3d(ours) == theirs).all()


def test_a_jpeg_gives_pillows_pixels_and_a_cut_one_is_refused():
    content = file_bytes(gradient(48, 64), "JPEG")
    assert np.abs(read_rgb(content).astype(int) - Image.open(io.BytesIO(content))).max() <= 1
    with pytest.raises(InputError, match="cannot be read"):
        read_rgb(content[:-40])
