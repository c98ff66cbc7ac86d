"""H.264 and H.265, packet by packet, as a robot's encoder sends them."""

from fractions import Fraction

import av
import numpy as np

from uncert_seg_ros.recordings.bag_writer import header, message

KINDS = ("CompressedImage", "FFMPEGPacket", "CompressedVideo")


def packets(pictures, codec="h264", key_every=4, quality=18, reordered=0, pixel_format="rgb24"):
    """(number of the picture, bytes), in the order of decoding."""
    encoder = av.CodecContext.create({"h264": "libx264", "hevc": "libx265"}[codec], "w")
    frames = [av.VideoFrame.from_ndarray(pixels, format=pixel_format) for pixels in pictures]
    encoder.height, encoder.width = frames[0].height, frames[0].width
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 10), 1
    own = f"keyint={key_every}:scenecut=0:bframes={reordered}:open-gop=0:repeat-headers=1"
    encoder.options = {
        "crf": str(quality),
        "preset": "veryfast",
        "x264-params": own,
        "x265-params": f"{own}:log-level=none:pools=none",
    }
    for number, frame in enumerate(frames):
        frame.pts = number
    return [(p.pts, bytes(p)) for frame in (*frames, None) for p in encoder.encode(frame)]


def records(stream, kind="CompressedImage", codec="h264"):
    found = []
    for place, (number, content) in enumerate(stream):
        stamped, data = (
            header(10**18 + round(number * 10**8), "camera"),
            np.frombuffer(content, np.uint8),
        )
        if kind == "CompressedImage":
            made = message(f"sensor_msgs/{kind}", header=stamped, format=codec, data=data)
        elif kind == "CompressedVideo":
            fields = {"timestamp": stamped.stamp, "frame_id": "camera", "format": codec}
            made = message(f"foxglove_msgs/{kind}", data=data, **fields)
        else:
            fields = dict.fromkeys(("width", "height", "pts", "flags", "is_bigendian"), 0)
            fields |= {"header": stamped, "encoding": f"{codec};yuv420p;bgr8;bgr8", "data": data}
            made = message(f"ffmpeg_image_transport_msgs/{kind}", **fields)
        found.append(("/camera", 10**18 + place * 10**8, made))
    return found
