import numpy as np
import pytest

pytest.importorskip("rclpy", reason="no ROS 2 is sourced, and its wheels are for x86-64 Linux")

from diagnostic_msgs.msg import DiagnosticArray
from rig import values
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uncert_seg_ros.perception.scaling import scale_image
from uncert_seg_ros.ros.messages import MESSAGES


def test_cameras_share_a_model_and_keep_their_own_topics_verdicts_and_faults(
    start, tmp_path, clear, foggy, segmenter
):
    names, own = ("front", "rear", "left"), tmp_path / "own.yaml"
    own.write_text(
        "/**: {ros__parameters: {camera_timeout: 30.0, max_frame_age: 30.0}}\n"
        "/**/rear/uncert_seg: {ros__parameters: {output_width: 64, output_height: 48}}"
    )
    cameras = "cameras:=" + ",".join(f"{name}=NS/{name}_lens/image" for name in names)
    rig = start(arguments=["-p", cameras, "--params-file", str(own)])
    lenses = {name: rig.create_publisher(Image, f"{name}_lens/image", 2) for name in names}
    for name in names:
        rig.hear(f"{name}/uncert_seg/odd_status", DiagnosticArray, name)
        rig.hear(f"{name}/uncert_seg/labels", Image, f"{name} labels")
    films, sent = {"front": clear, "rear": [scale_image(x, (300, 400)) for x in foggy]}, []

    def film():
        for name, lens in lenses.items():
            frames = films.get(name, clear)
            header = Header(stamp=rig.get_clock().now().to_msg(), frame_id=str(len(sent) % 30))
            message = MESSAGES.image(frames[len(sent) % 30], header)
            message.step -= name not in films  # unreadable
            lens.publish(message)
        sent.append(None)

    def reach(**words):
        def says(name):
            return "".join(
                f"{m.status[0].message}: {values(m)['reason']}" for m in rig.heard[name][-1:]
            )

        rig.until(lambda: all(text in says(name) for name, text in words.items()))

    rig.create_timer(0.15, film)
    reach(front="in_odd", rear="out_of_odd", left="unreadable")
    rig.heard["front"].clear()
    films["left"] = clear
    rig.fault.write_text("bug in rear")
    reach(front="in_odd", rear="stopped after an error", left="in_odd")
    assert {message.status[0].message for message in rig.heard["front"]} == {"in_odd"}
    labels = rig.heard["front labels"][-1]
    expected = segmenter(clear[int(labels.header.frame_id)]).labels
    assert np.array_equal(np.frombuffer(labels.data, np.uint8), expected.ravel())
    assert rig.heard["rear labels"][-1].width == 64
    assert rig.log.read_text().count("back end auto chose") == 1
    assert not rig.heard["odd_status"]
