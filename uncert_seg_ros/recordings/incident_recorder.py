"""A rolling buffer that saves the frames around each ODD exit, so that replay can repeat it."""

import math
import re
import shutil
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from uncert_seg_ros.odd.status import ALARMS
from uncert_seg_ros.perception.image_files import write_rgb
from uncert_seg_ros.pipeline.decide import Decider
from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.sensors import Kind
from uncert_seg_ros.pipeline.topics import stamp_of
from uncert_seg_ros.recordings.bag_writer import MESSAGES, BagWriter, check_bag_path
from uncert_seg_ros.recordings.incidents import (
    FULL_SIZE_FILES,
    INCIDENT_FILE,
    INCIDENT_FORMAT_VERSION,
    MASK_FILE,
    Incident,
)
from uncert_seg_ros.support.errors import one_line
from uncert_seg_ros.support.files import remove_drafts, staged, write_json

_OWN_FILES = re.compile(
    r"incident\.json|metadata\.yaml|incident_\w+\.db3|ignore_mask\.png|frames/\d{6}\.jpg"
)
_JPEG_QUALITY = 92
_MAX_BUFFER_BYTES = 200 * 10**6
_MESSAGE_BYTES = 1000  # of each that is no image
_OVERHEAD = 1.05  # of the bag over its pixels
_STATE_EVERY = 0.5  # seconds; an incident begins at a frame whose state was kept

Record = tuple[str, float, Message]  # topic, arrival, message
State = tuple[dict[str, Any], dict[str, Any]]  # the monitor's and the speed limit's


@dataclass
class _Kept:
    arrival: float
    records: list[Record]  # its image, and all that was heard since the frame before
    moving: bool | None
    ages: tuple[float, float]
    before: State | None
    size: int
    rgb: np.ndarray | None  # at the camera's size, until it is encoded
    jpeg: bytes = b""

    def encode(self) -> None:
        if (rgb := self.rgb) is not None:
            self.jpeg, self.rgb = full_size_jpeg(rgb), None


def full_size_jpeg(rgb: np.ndarray) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


def _removable_size(incident: Path) -> int:
    """0 for one that also holds a user's files, such as labels: that one is no longer ours."""
    files = [path for path in incident.rglob("*") if not path.is_dir()]
    is_ours = all(_OWN_FILES.fullmatch(file.relative_to(incident).as_posix()) for file in files)
    return sum(file.stat().st_size for file in files) if is_ours else 0


class IncidentRecorder:
    """All but `hear` and `encode` need the decider's lock. It writes on a thread of its own."""

    def __init__(self, decider: Decider, log: Callable[[str], object]) -> None:
        self._decider, self._node, self._log = decider, decider.parameters.node, log
        self._folder = Path(self._node.incident_folder).expanduser()
        check_bag_path(self._folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        remove_drafts(self._folder)
        self._cap, self._writer = self._node.incident_cap_mb * 10**6, ThreadPoolExecutor(1)
        self._room = min(_MAX_BUFFER_BYTES, (self._cap - 100_000) / _OVERHEAD)
        self._frames: deque[_Kept] = deque()
        self._heard: deque[Record] = deque(maxlen=1000)
        self._transforms: dict[str, Message] = {}
        self._camera_info: Message = None
        self._exit: tuple[float, Incident] | None = None
        self._state: State | None = self._snapshot()
        self._alarmed, self._state_due, self._since_state = False, -math.inf, 0

    def hear(self, kind: Kind, message: Message, arrival: float) -> None:
        """The message must be of rosbags' types. Depth is too large to be kept."""
        if kind == "tf_static":
            self._transforms = self._transforms | {x.child_frame_id: x for x in message.transforms}
        elif kind == "camera_info":
            self._camera_info = message
        elif kind != "depth":
            self._heard.append((f"/{kind}", arrival, message))

    def add(self, outcome: Outcome) -> None:
        """Call it straight after the decision."""
        frame, prediction, sight = outcome.frame, outcome.prediction, outcome.readings.sight
        if prediction is None or sight is None:
            return
        image = prediction.coarse_image
        own = {
            "/image": MESSAGES.image(image, MESSAGES.header(stamp_of(frame), frame.frame_id)),
            "/camera_info": self._camera_info,
            "/speed_limit": MESSAGES.number(outcome.speed.speed_limit),
        }
        records = [(topic, frame.arrival, x) for topic, x in own.items() if x is not None]
        while self._heard and self._heard[0][1] <= frame.arrival + outcome.latency:
            records.append(self._heard.popleft())
        ages = sight.transit, sight.transit + outcome.latency
        size, moving = image.nbytes + _MESSAGE_BYTES * len(records), outcome.readings.moving
        rgb = outcome.rgb if self._node.incident_full_size else None
        self._keep(_Kept(frame.arrival, records, moving, ages, self._state, size, rgb))
        self._state, self._since_state = None, self._since_state + size
        if frame.arrival >= self._state_due or self._since_state > self._room / 8:
            self._state, self._since_state = self._snapshot(), 0
            self._state_due = frame.arrival + _STATE_EVERY
        if outcome.status.state in ALARMS and not self._alarmed and not self._exit:
            about = self._about(outcome.status.reason, prediction.size)
            self._exit = frame.arrival, replace(about, had_depth=sight.depth is not None)
        if outcome.status.state != "unknown":
            self._alarmed = outcome.status.state in ALARMS

    def encode(self) -> None:
        """Call it after `add`, and outside any lock: it takes milliseconds."""
        for frame in list(self._frames)[-1:]:
            frame.encode()

    def tick(self, now: float) -> None:
        if self._exit and now - self._exit[0] >= self._node.incident_after:
            self._flush()

    def restart(self) -> None:
        """Frames judged under other settings could not be replayed with the new ones."""
        self._flush()
        self._frames.clear()
        self._heard.clear()
        self._state = self._snapshot()

    def close(self) -> None:
        self._flush()
        self._writer.shutdown()

    def _snapshot(self) -> State:
        return self._decider.watch.snapshot(), self._decider.limiter.snapshot()

    def _about(self, reason: str, frame_size: tuple[int, int]) -> Incident:
        model, parameters = self._decider.model, self._decider.parameters
        values = {k: v for group in parameters.of_the_map for k, v in asdict(group).items()}
        values["min_latency"] = parameters.node.min_latency
        sizes = model.info.input_size, frame_size
        return Incident(model.sha256, asdict(parameters.monitor), reason, {}, {}, values, *sizes)

    def _keep(self, frame: _Kept) -> None:
        """The oldest go as far as the next frame that has a state."""
        (frames := self._frames).append(frame)
        used = sum(x.size + len(x.jpeg) for x in frames)
        oldest_wanted = (
            self._exit[0] if self._exit else frame.arrival
        ) - self._node.incident_before
        while second := next((x for x in frames if x.before and x is not frames[0]), None):
            if used <= self._room and second.arrival > oldest_wanted:
                return
            if self._exit and second.arrival > self._exit[0]:
                self._flush()  # no room for more without losing the exit itself
            while frames[0] is not second:
                used -= frames[0].size + len(frames.popleft().jpeg)

    def _flush(self) -> None:
        if self._exit and self._frames:
            self._writer.submit(self._save, list(self._frames), *self._exit)
        self._exit = None

    def _make_room(self, needed: float) -> None:
        incidents = sorted(x.parent for x in self._folder.glob(f"incident_*/{INCIDENT_FILE}"))
        sizes = {incident: _removable_size(incident) for incident in incidents}
        used = sum(sizes.values())
        for oldest, size in sizes.items():
            if size and used + needed > self._cap:
                shutil.rmtree(oldest)
                used -= size

    def _save(self, frames: list[_Kept], when: float, about: Incident) -> None:
        name = f"incident_{datetime.fromtimestamp(when, timezone.utc):%Y%m%dT%H%M%S_%f}"
        try:
            self._make_room(_OVERHEAD * sum(x.size + len(x.jpeg) for x in frames) + 100_000)
            with staged(self._folder / name) as draft:
                self._write(draft, frames, about)
            self._log(f"saved the frames around the ODD exit to {self._folder / name}")
        except Exception as error:  # a full disk must not stop the node, nor go unnoticed
            self._log(f"the incident could not be saved: {one_line(error)}")

    def _write(self, folder: Path, frames: list[_Kept], about: Incident) -> None:
        with closing(BagWriter(folder)) as bag:
            if transforms := list(self._transforms.values()):
                static = MESSAGES.make("tf2_msgs/TFMessage", transforms=transforms)
                bag.write("/tf_static", frames[0].arrival, static)
            for index, frame in enumerate(frames):
                for record in frame.records:
                    bag.write(*record)
                frame.encode()
                if frame.jpeg:
                    (file := folder / FULL_SIZE_FILES.format(index)).parent.mkdir(exist_ok=True)
                    file.write_bytes(frame.jpeg)
        if (ignored := self._decider.watch.meter.ignored) is not None:
            write_rgb(folder / MASK_FILE, ignored.astype(np.uint8) * 255)
        watch, driving = frames[0].before or ({}, {})
        moving, ages = [x.moving for x in frames], [x.ages for x in frames]
        about = replace(about, watch=watch, driving=driving, moving=moving, ages=ages)
        version = {"format_version": INCIDENT_FORMAT_VERSION}
        write_json(folder / INCIDENT_FILE, version | vars(about))
