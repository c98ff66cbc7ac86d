"""What a page advises: for each cause of a stop, and as commands for a stretch of its drive."""

import hashlib
import os
import shlex
from pathlib import Path

from uncert_seg_ros.perception.model_file import DEFAULT_MODEL
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.support.files import shipped

_TEACH = "harvest these frames, label them, and adapt the model."
REMEDIES = {
    "person": f"If nobody was in the robot's way, check robot_width. If nobody was there, {_TEACH}",
    "obstacle": f"If it was beside the way, check robot_width. If nothing was there, {_TEACH}",
    "unknown_thing": f"If it was only a mark or a shadow, give the robot depth, or {_TEACH}",
    "edge": f"If the robot may drive there, add its class to drivable_classes, or {_TEACH}",
    "drop": "If the ground was level there, check the depth and the camera's mount.",
    "unseen": "The path left the camera's view. Check the mount, max_range and the odometry.",
    "odd": "The list of alarms says why, and what to do.",
    "stale": "Check the camera and its driver.",
    "no_geometry": "The notes of the drive say what is missing.",
}


def command_templates(
    path: Path, options: ReplayOptions, parameters: Parameters, topic: str | None
) -> dict[str, str]:
    """Quoted for a POSIX shell. The page adds the stretch, and for `calibrate` the model and --out.

    `tag` goes into the names that are written, so that no other drive's or model's are replaced.
    """
    node = parameters.node
    # Also the shipped one is named, so that calibrate may replace its own earlier file.
    model = f"--model={Path(node.model or shipped(DEFAULT_MODEL)).expanduser().resolve()}"
    flags = {
        "topic": topic,
        "fps": options.fps,
        "params": options.params and options.params.resolve(),
        "namespace": options.namespace,
        "input-size": node.input_size,
        "bit-depth": node.bit_depth,
        "channel-order": node.channel_order if node.channel_order != "unset" else None,
    }
    given = [f"--{name}={value}" for name, value in flags.items() if value]
    words = [str(path.expanduser().resolve()), *given]
    return {
        "calibrate": shlex.join(["uncert-seg", "calibrate", *words, "--add"]),
        "harvest": shlex.join(["uncert-seg", "harvest", *words, *[model] * bool(node.model)]),
        "model": shlex.quote(model),
        "tag": hashlib.sha256(os.fsencode("\n".join([*words, model]))).hexdigest()[:6],
    }
