"""A node in a process of its own, with a camera and a listener on real DDS."""

import array
import itertools
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from incident import mount
from messages import camera_info
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Bool, Header

from uncert_seg_ros.pipeline.topics import LABEL_TOPICS
from uncert_seg_ros.recordings.message_types import typestore
from uncert_seg_ros.ros.messages import MESSAGES, message_type

IMAGE_OUTPUTS = (*LABEL_TOPICS, "overlay")
FAULTY_NODE = [str(Path(__file__).with_name("faulty_node.py"))]
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STAND_INS = str(Path(__file__).with_name("stand_ins"))
sys.path.append(STAND_INS)
_NAMESPACES = (f"/rig{os.getpid()}_{number}" for number in itertools.count())


def raw_image(fields):
    return Image(**vars(fields) | {"data": array.array("B", fields.data)})


def values(message):
    return {item.key: item.value for item in message.status[0].values}


class Rig(Node):
    def __init__(self, folder, program=FAULTY_NODE, arguments=(), **parameters):
        self.space = next(_NAMESPACES)
        super().__init__("rig", namespace=self.space)
        self.spinner, self.heard, self.sent = SingleThreadedExecutor(), defaultdict(list), []
        self.spinner.add_node(self)
        self.fault, self.log = folder / "fault", folder / f"{self.space[1:]}.log"
        self.fault.write_text("")
        topics = {"odd_status": DiagnosticArray, "leaving_odd": Bool} | dict.fromkeys(
            IMAGE_OUTPUTS, Image
        )
        for name, kind in topics.items():
            self.hear(f"uncert_seg/{name}", kind)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self.camera, self.with_each_frame = None, lambda header: None
        options = [x for k, v in ({"threads": 1} | parameters).items() for x in ("-p", f"{k}:={v}")]
        command = [sys.executable, *program, "--ros-args", "-r", f"__ns:={self.space}", *options]
        command += ["-r", "/tf_static:=tf_static"]
        command += [argument.replace("NS", self.space) for argument in arguments]
        with self.log.open("w") as log:
            environment = os.environ | {"FAULT_FILE": str(self.fault), "ROS_LOG_DIR": str(folder)}
            environment["ROS_PYTHON_CHECK_FIELDS"] = "1"  # as Humble always does
            environment["PYTHONPATH"] += os.pathsep + STAND_INS
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

    def hear(self, topic, kind, name=None):
        """Its messages gather in `heard`, by default under the topic's last part."""
        name = name or topic.rpartition("/")[2]
        return self.create_subscription(kind, topic, lambda m: self.heard[name].append(m), 100)

    def _on_diagnostics(self, message):
        if message.status[0].name == f"{self.space[1:]}/uncert_seg: segmentation":
            self.heard["diagnostics"].append(values(message))

    def close(self):
        self.process.terminate()
        self.process.wait()
        self.spinner.shutdown()
        self.destroy_node()

    def plug(self, kind=Image, topic="image", qos=2):
        if self.camera:
            self.destroy_publisher(self.camera)
        self.camera = self.create_publisher(kind, topic, qos)

    def publish_lens(self, focal, size=(360, 640)):
        """Once and latched, as some drivers do."""
        fields = camera_info(size, focal)
        lists = {name: fields[name].tolist() for name in "dkrp"}
        lens = self.create_publisher(CameraInfo, "camera_info", LATCHED)
        lens.publish(CameraInfo(header=Header(frame_id="lens"), **fields | lists))

    def publish_mount(self, height, **more):
        """As robot_state_publisher does. The rig's namespace has a /tf_static of its own."""
        static = self.create_publisher(message_type("tf2_msgs/TFMessage"), "tf_static", LATCHED)
        content = mount(height, "lens", **more)
        static.publish(bytes(typestore().serialize_cdr(content, content.__msgtype__)))

    def listen(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.spinner.spin_once(0.01)

    def send(self, frame, stamp=None):
        message = frame if hasattr(frame, "header") else MESSAGES.image(frame, Header())
        message.header = Header(stamp=stamp or self.get_clock().now().to_msg(), frame_id="lens")
        self.sent.append(message.header)
        self.with_each_frame(message.header)
        self.camera.publish(message)

    def until(self, done, frames=(), stamp=lambda: None, period=0.1):
        """Plays `frames` in a loop until `done()`. The limit is patience, not a speed."""
        frames, end = itertools.cycle(frames), time.monotonic() + 60
        if not self.camera:
            self.plug()
        while not done():
            assert time.monotonic() < end, self.story
            if (frame := next(frames, None)) is not None:
                self.send(frame, stamp())
            self.listen(period)

    @property
    def status(self):
        latest = self.heard["odd_status"][-1:]
        return "".join(f"{m.status[0].message}: {values(m)['reason']}" for m in latest)

    @property
    def story(self):
        return f"{self.status}\n{self.heard['diagnostics'][-1:]}\n{self.log.read_text()}"

    def reach(self, words, frames=(), **options):
        """Waits for a status with these words, and for the stop signal that goes with it."""
        self.heard["odd_status"].clear()
        self.heard["leaving_odd"].clear()
        stop = [words != "in_odd"]
        self.until(
            lambda: (
                words in self.status and [m.data for m in self.heard["leaving_odd"][-1:]] == stop
            ),
            frames,
            **options,
        )

    def call(self, kind, service, node="uncert_seg", **fields):
        client = self.create_client(kind, f"{node}/{service}")
        self.until(client.service_is_ready)
        self.listen(0.3)
        answer = client.call_async(kind.Request(**fields))
        self.until(answer.done)
        return answer.result()
