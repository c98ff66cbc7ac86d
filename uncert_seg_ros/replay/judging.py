"""A recording through the node's own `perceive` and `decide`, a few frames at once."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.decide import Decider
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.outcome import NO_LIMIT, Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.perceive import Perceived, perceive
from uncert_seg_ros.pipeline.scheduler import in_order
from uncert_seg_ros.recordings.incidents import Incident, damaged, read_incident
from uncert_seg_ros.recordings.options import ReplayOptions, open_segmenter
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.recordings.sensor_topics import SensorTopics
from uncert_seg_ros.replay.incident_settings import incident_parameters, resume
from uncert_seg_ros.support.errors import InferenceError, InputError, exhausted


def _missing(sight: Sight, frame: Frame, parameters: Parameters) -> str:
    link = f"/tf_static from {parameters.clouds.base_frame} to {frame.frame_id or 'the image'}"
    needs = {
        "the lens (--camera-info or --camera-fov)": sight.lens
        or sight.fault
        or parameters.free_space.camera_fov,
        f"the camera's mount ({link}, --camera-height or --depth)": sight.mount,
    }
    return " and ".join(need for need, is_known in needs.items() if not is_known)


class Playback:
    def __init__(
        self,
        recording: Recording,
        segmenter: Segmenter,
        parameters: Parameters,
        options: ReplayOptions | None = None,
        incident: Incident | None = None,
    ) -> None:
        # A recorder's clock need not be the node's, as under sim time.
        parameters = replace(parameters, node=replace(parameters.node, age_from_stamp=False))
        self.recording, self.segmenter, self.parameters = recording, segmenter, parameters
        self.options, self._incident = options or ReplayOptions(), incident
        self.decider = Decider(segmenter.model, parameters)
        self.watch = self.decider.watch
        self._sensors = SensorTopics(recording, self.options, parameters)
        self.has_geometry = (
            parameters.clouds.camera_height > 0 or "depth" in self._sensors.topics.values()
        )
        self._camera_size: tuple[int, int] | None = None
        self._lacks, self._noted, self._latest_note = (
            Counter[str](),
            Counter[str](),
            dict[str, str](),
        )
        self._missing = ""
        self._resumed_from: Path | None = None
        self._judged = self._unreadable = 0

    @classmethod
    def open(cls, path: Path, options: ReplayOptions) -> "Playback":
        recording, incident = options.open(path), read_incident(path)
        parameters, notes = Parameters.of(options.parameters), list[str]()
        if incident:
            parameters, notes = incident_parameters(incident, options.parameters)
        segmenter = open_segmenter(parameters)
        is_own = incident is not None and incident.model_sha256 == segmenter.model.sha256
        # Only the network's own frames repeat the verdicts. Masks are drawn at full size.
        if is_exact := is_own and not options.labels:
            recording = options.open(path, exact=True)
        recording.notes += notes
        playback = cls(recording, segmenter, parameters, options, incident)
        if incident:
            playback._camera_size = incident.frame_size if is_exact else None
            recording.notes.append(resume(incident, path, playback.decider, options.start))
            playback._resumed_from = path if is_own else None
            if incident.had_depth:
                recording.notes.append(
                    "the node had depth, which is not saved, so its limits differ"
                )
        return playback

    def outcomes(self) -> Iterator[Outcome]:
        """Raises InputError at the end if no frame could be judged."""
        first_fault, start = "", self.options.start
        for _, seen in in_order(self._perceive, self.recording.timed(start, self.options.end)):
            try:
                outcome = self._decide(seen)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                if self._resumed_from:  # a wrong value in its state shows only when it is used
                    raise damaged(self._resumed_from, error) from error
                raise
            if (fault := outcome.error) is None:
                self._judged += 1
            elif isinstance(fault, InputError | InferenceError) and not exhausted(fault):
                first_fault = first_fault or outcome.status.reason
                self._unreadable += 1
            else:
                raise fault
            yield outcome if self.has_geometry else replace(outcome, speed=NO_LIMIT)
        if not self._judged:
            first_fault = first_fault or "none lies between --start and --end" * bool(start)
            causes = "; ".join(filter(None, [first_fault, *self.recording.notes]))
            name = self.recording.name
            raise InputError(f"{name} has no usable frame" + (causes and f": {causes}"))

    def notes(self) -> list[str]:
        """All that the user should know, once the outcomes have been read."""
        notes = [*self.recording.notes, *self.watch.notices()]
        if self.has_geometry:
            for topic, count in self._noted.items():
                when = f"in {count} of {self._judged} frames, " * (count < self._judged)
                notes.append(when + self._latest_note[topic])
            notes += [f"{n} frames show no ground: {why}" for why, n in self._lacks.most_common(5)]
            if not math.isnan(pitch := self.decider.limiter.estimated_pitch):
                notes.append(f"by its pictures, the camera looks down by {pitch:.3f} rad")
        else:
            notes += [f"there is no speed limit without {x}" for x in [self._missing] if x]
        if self._unreadable:
            notes.append(f"{self._unreadable} frames are unreadable: frames.csv says why")
        return notes + [
            f"{count} {kind} stamps: their time of recording was used instead"
            for kind, count in self.watch.stamp_faults.items()
        ]

    def _perceive(self, frame: Frame) -> Perceived:
        seen = perceive(self.segmenter, frame)
        if self._camera_size and seen.prediction:  # the network's shape does not fit camera_info
            height, width = self._camera_size
            return replace(seen, prediction=replace(seen.prediction, size=(height, width)))
        return seen

    def _decide(self, seen: Perceived) -> Outcome:
        index, incident = seen.frame.index, self._incident
        latency = min(self.parameters.node.min_latency, self.parameters.monitor.max_frame_age / 2)
        if incident and index < len(incident.ages):
            transit, age = incident.ages[index]
            seen, latency = replace(seen, frame=replace(seen.frame, delay=transit)), age - transit
        readings, now = self._sensors.at(seen.frame, latency)
        if incident and index < len(incident.moving) and not self.options.odom:
            readings = replace(readings, moving=incident.moving[index])
        outcome = self.decider.decide(seen, readings, now)
        if not self.has_geometry and (sight := readings.sight) and outcome.prediction:
            self._missing = _missing(sight, seen.frame, self.parameters)
            self.has_geometry = not self._missing
        if outcome.prediction:
            self._latest_note |= (notes := self.decider.notes())
            self._noted.update(list(notes))
        self._lacks.update(filter(None, [outcome.lack]))
        return outcome
