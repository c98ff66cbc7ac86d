"""Image messages and bags, written as cameras and recorders write them."""

import io
from types import SimpleNamespace

import numpy as np
from PIL import Image
from rosbags import rosbag1, rosbag2

from uncert_seg_ros.recordings.bag_writer import header, image_message
from uncert_seg_ros.recordings.message_types import typestore

BAYER = ("rggb", "bggr", "gbrg", "grbg")
ENCODINGS = [
    *(f"{name}{bits}" for name in ("rgb", "bgr", "rgba", "bgra", "mono") for bits in (8, 16)),
    *(f"bayer_{pattern}{bits}" for pattern in BAYER for bits in (8, 16)),
    *("yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24"),
]


def gradient(height=24, width=32):
    rows, columns = np.mgrid[:height, :width]
    return np.dstack([200 - 2 * rows, 60 + 2 * columns, 20 + rows + columns]).astype(np.uint8)


def _planes(rgb, encoding):
    """Each plane as rows, with the number of steps that one of its rows takes."""
    name = encoding.rstrip("0123456789")
    if name in ("rgb", "bgr", "rgba", "bgra"):
        return [(np.dstack([rgb, rgb[..., 0]])[..., ["rgba".index(c) for c in name]], 1)]
    if name == "mono":
        return [(rgb[..., 1], 1)]
    if name.startswith("bayer"):
        mosaic = np.zeros(rgb.shape[:2], np.uint8)
        for place, colour in enumerate(name[6:]):
            cells = np.s_[place // 2 :: 2, place % 2 :: 2]
            mosaic[cells] = rgb[cells][..., "rgb".index(colour)]
        return [(mosaic, 1)]
    bt601 = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]])
    y, u, v = np.round(rgb / 255 @ bt601.T + [16, 128, 128]).astype(np.uint8).transpose(2, 0, 1)
    if encoding == "nv24":
        return [(y, 1), (np.dstack([u, v]), 2)]
    if name == "nv":
        return [(y, 1), (np.dstack([u, v] if encoding == "nv12" else [v, u])[::2, ::2], 1)]
    chroma = np.dstack([u, v])[:, ::2].reshape(y.shape)
    return [(np.dstack([chroma, y] if encoding in ("yuv422", "uyvy") else [y, chroma]), 1)]


def encoded(rgb, encoding="rgb8", padding=0, big_endian=False):
    data = b""
    for plane, steps in _planes(rgb, encoding):
        if encoding.endswith("16"):
            # Unequal bytes, so that the wrong order shows.
            plane = (np.maximum(plane.astype(int) * 257 - 60, 0)).astype(
                ">u2" if big_endian else "<u2"
            )
        data += b"".join(row.tobytes() + b"\xab" * padding * steps for row in plane)
        step = plane[0].nbytes // steps + padding
    height, width = rgb.shape[:2]
    return SimpleNamespace(
        height=height,
        width=width,
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=step,
        data=data,
    )


def file_bytes(pixels, kind):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind, quality=98)
    return content.getvalue()


def stamped(pictures, topic="/camera", stamps=None):
    """(topic, nanoseconds, message) at 10 Hz."""
    times = [10**18 + index * 10**8 for index in range(len(pictures))]
    return [
        (topic, time, image_message(picture, header(stamp, "camera")))
        for picture, time, stamp in zip(pictures, times, stamps or times, strict=True)
    ]


def write_bag(path, records, storage="SQLITE3", compression=None):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        kinds = {topic: message.__msgtype__ for topic, _, message in records}
        links = {
            t: writer.add_connection(t, kind, typestore=typestore()) for t, kind in kinds.items()
        }
        for topic, time, message in sorted(records, key=lambda record: record[1]):
            writer.write(links[topic], time, typestore().serialize_cdr(message, kinds[topic]))
    return path


def write_ros1_bag(path, records):
    store, kind = typestore(ros1=True), "sensor_msgs/msg/Image"
    with rosbag1.Writer(path) as writer:
        link = writer.add_connection(records[0][0], kind, typestore=store)
        for _, time, message in records:
            message.header.seq = 0
            writer.write(link, time, store.serialize_ros1(message, kind))
    return path


def camera_info(size, focal, distortion=(), model="plumb_bob"):
    """With its principal point where the renderer has it."""
    height, width = size
    matrix = np.array([[focal, 0, (width - 1) / 2], [0, focal, height / 2 - 0.25], [0, 0, 1]])
    return {
        "height": height,
        "width": width,
        "distortion_model": model,
        "d": np.array(distortion, float),
        "k": matrix.ravel(),
        "r": np.eye(3).ravel(),
        "p": np.hstack([matrix, np.zeros((3, 1))]).ravel(),
        "binning_x": 0,
        "binning_y": 0,
    }


def depth_image(metres, encoding="32FC1"):
    stored = metres.astype("<f4") if encoding == "32FC1" else np.round(1000 * metres).astype("<u2")
    height, width = metres.shape
    fields = {"height": height, "width": width, "step": stored[0].nbytes, "is_bigendian": 0}
    return SimpleNamespace(encoding=encoding, data=stored.tobytes(), **fields)
