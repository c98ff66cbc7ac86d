"""Incidents as the node records them, and the messages that it records, without ROS."""

from dataclasses import asdict

import numpy as np
from messages import camera_info

from uncert_seg_ros.odd.status import ALARMS
from uncert_seg_ros.pipeline.decide import Capture, Pipeline
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.bag_writer import header, message
from uncert_seg_ros.recordings.incidents import IncidentRecorder, SeenFrame, full_size_jpeg
from uncert_seg_ros.recordings.options import open_segmenter


def record_incident(
    folder, pictures, before=60, start=1000, odometry=None, camera_info=None, **values
):
    """Returns the outcomes of the frames, which come at 10 Hz."""
    parameters = Parameters.of({"threads": 1, **values})
    segmenter = open_segmenter(parameters)
    pipeline, outcomes = Pipeline(segmenter, parameters), []
    watch, recorder = pipeline.watch, IncidentRecorder(folder, before, 60, 10**9, print)
    for index, rgb in enumerate(pictures):
        now, state, driving = start + index / 10, watch.snapshot(), pipeline.limiter.snapshot()
        known = {"odometry": odometry, "camera_info": camera_info, "transit": 0.02}
        outcome = pipeline.process(Capture(rgb.copy, now, now, age=lambda: 0.25, **known))
        outcomes.append(outcome)
        seen = outcome.prediction.coarse_image, round(now * 1e9), "camera", now, state
        known |= {"speed_limit": outcome.speed.speed_limit, "driving_before": driving}
        recorder.add(SeenFrame(*seen, jpeg=full_size_jpeg(rgb), age=outcome.age, **known))
        if outcome.status.state in ALARMS:
            about = {"model_sha256": segmenter.model.sha256, "monitor": asdict(watch.settings)}
            about |= {"input_size": segmenter.model.info.input_size, "frame_size": rgb.shape[:2]}
            about |= {"parameters": asdict(parameters.clouds) | asdict(parameters.driving)}
            recorder.mark_exit(now, about, watch.meter.ignored)
    recorder.close()
    return outcomes


def odometry(forward, turn, nanoseconds=0):
    def vector(x=0.0, z=0.0):
        return message("geometry_msgs/Vector3", x=x, y=0.0, z=z)

    pose = message(
        "geometry_msgs/Pose",
        position=message("geometry_msgs/Point", x=0.0, y=0.0, z=0.0),
        orientation=message("geometry_msgs/Quaternion", x=0.0, y=0.0, z=0.0, w=1.0),
    )
    twist = message("geometry_msgs/Twist", linear=vector(x=forward), angular=vector(z=turn))
    return message(
        "nav_msgs/Odometry",
        header=header(nanoseconds, "odom"),
        child_frame_id="base_link",
        pose=message("geometry_msgs/PoseWithCovariance", pose=pose, covariance=np.zeros(36)),
        twist=message("geometry_msgs/TwistWithCovariance", twist=twist, covariance=np.zeros(36)),
    )


def lens(size, focal, nanoseconds=0):
    whole = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    roi, stamped = message("sensor_msgs/RegionOfInterest", **whole), header(nanoseconds, "camera")
    return message("sensor_msgs/CameraInfo", header=stamped, roi=roi, **camera_info(size, focal))
