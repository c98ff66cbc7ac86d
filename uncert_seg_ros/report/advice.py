"""The commands that the report offers for a stretch of its drive."""

import hashlib
import os
import shlex
from pathlib import Path

from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.options import ReplayOptions


def command_templates(
    path: Path, topic: str | None, options: ReplayOptions, parameters: Parameters
) -> dict[str, str]:
    """Quoted for a POSIX shell. The page adds the stretch, the model and --out.

    `tag` goes into the names that are written, so that no other drive's or model's are replaced.
    """
    node = parameters.node
    model = [f"--model={Path(node.model).expanduser().resolve()}"] if node.model else []
    flags = {
        "topic": topic,
        "fps": options.fps,
        "params": options.params and options.params.resolve(),
        "input-size": node.input_size,
        "bit-depth": node.bit_depth,
        "channel-order": node.channel_order if node.channel_order != "unset" else None,
    }
    given = [f"--{name}={value}" for name, value in flags.items() if value]
    words = [str(path.expanduser().resolve()), *given]
    return {
        "calibrate": shlex.join(["uncert-seg", "calibrate", *words, "--add"]),
        "harvest": shlex.join(["uncert-seg", "harvest", *words, *model]),
        "model": shlex.join(model),
        "tag": hashlib.sha256(os.fsencode("\n".join([*words, *model]))).hexdigest()[:6],
    }
