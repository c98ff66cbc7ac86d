"""Incidents as the node records them, and the messages that it hears, without ROS."""

import math

import numpy as np
from messages import camera_info

from uncert_seg_ros.pipeline.decide import Decider
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.perceive import perceive
from uncert_seg_ros.pipeline.sensors import Sensors
from uncert_seg_ros.recordings.bag_writer import MESSAGES, header, message
from uncert_seg_ros.recordings.incident_recorder import IncidentRecorder
from uncert_seg_ros.recordings.options import open_segmenter


def record_incident(folder, pictures, before=60, heard=lambda now: {}, **values):
    """Returns the outcomes of the frames, which come at 10 Hz.

    `heard` gives the messages that come with a frame, by their kind.
    """
    saving = {"incident_folder": str(folder), "incident_before": before, "incident_full_size": True}
    parameters = Parameters.of({"threads": 1, **saving, **values})
    segmenter, sensors, outcomes = open_segmenter(parameters), Sensors(parameters), []
    decider = Decider(segmenter.model, parameters)
    recorder = IncidentRecorder(decider, print)
    for index, rgb in enumerate(pictures):
        now = 1000 + index / 10
        for kind, content in heard(now).items():
            sensors.hear(kind, content, now)
            recorder.hear(kind, content, now)
        frame = Frame(now, now, rgb.copy, delay=0.15)
        outcomes.append(decider.decide(perceive(segmenter, frame), sensors.at(frame), now + 0.08))
        recorder.add(outcomes[-1])
    recorder.close()
    return outcomes


def twist(forward=0.0, turn=0.0):
    linear, angular = (MESSAGES.geometry("Vector3", *x) for x in ((forward, 0, 0), (0, 0, turn)))
    return message("geometry_msgs/Twist", linear=linear, angular=angular)


def odometry(stamp, x=0.0, y=0.0, heading=0.0, forward=0.0):
    turn = MESSAGES.geometry("Quaternion", 0, 0, math.sin(heading / 2), math.cos(heading / 2))
    pose = message(
        "geometry_msgs/Pose", position=MESSAGES.geometry("Point", x, y, 0), orientation=turn
    )
    certain = {"covariance": np.zeros(36)}
    return message(
        "nav_msgs/Odometry",
        header=header(round(stamp * 1e9), "odom"),
        child_frame_id="base_link",
        pose=message("geometry_msgs/PoseWithCovariance", pose=pose, **certain),
        twist=message("geometry_msgs/TwistWithCovariance", twist=twist(forward), **certain),
    )


def mount(height, frame_id="camera", ahead=0.0):
    """/tf_static for a level camera."""
    transform = message(
        "geometry_msgs/Transform",
        translation=MESSAGES.geometry("Vector3", ahead, 0, height),
        rotation=MESSAGES.geometry("Quaternion", -0.5, 0.5, -0.5, 0.5),
    )
    link = {"header": header(0, "base_link"), "child_frame_id": frame_id, "transform": transform}
    links = [message("geometry_msgs/TransformStamped", **link)]
    return message("tf2_msgs/TFMessage", transforms=links)


def lens(size, focal, nanoseconds=0):
    whole = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    roi, stamped = message("sensor_msgs/RegionOfInterest", **whole), header(nanoseconds, "camera")
    return message("sensor_msgs/CameraInfo", header=stamped, roi=roi, **camera_info(size, focal))
