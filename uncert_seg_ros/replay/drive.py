"""Replaying one recording into a folder of results."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import staged_folder, write_json
from uncert_seg_ros.metrics.tally import VoidPolicy
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.recordings.incidents import read_incident
from uncert_seg_ros.recordings.inputs import open_recording
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay import labels as ground_truth
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.replay.exits import read_exits, score_alarms
from uncert_seg_ros.replay.judging import judge_frames
from uncert_seg_ros.replay.report import ReportData
from uncert_seg_ros.replay.results import (
    EXIT_FIGURES,
    RESULT_FORMAT_VERSION,
    SUMMARY_FILE,
    is_result,
    read_summary,
)
from uncert_seg_ros.replay.sinks import FramesCsv, MaskFiles, NodeTopicsBag, OverlayVideo, Sink


@dataclass(frozen=True)
class ReplayOptions:
    parameters: Mapping[str, Any] = field(default_factory=dict)
    topic: str | None = None
    fps: float | None = None
    labels: str | None = None
    label_map: Path | None = None
    void: VoidPolicy = "left_out"
    exits: Path | None = None
    video: bool = False
    masks: bool = False
    bag: bool = False

    def open(self, path: Path) -> Recording:
        order = Parameters.of(self.parameters).node.channel_order
        label_topic = ground_truth.label_topic(self.labels, path)
        return open_recording(path, self.topic, self.fps, order, label_topic)


def open_segmenter(parameters: Parameters) -> Segmenter:
    model = ModelFile.read(parameters.node.model)
    return Segmenter(model, open_backend(model, parameters.backend))


def _sinks(folder: Path, options: ReplayOptions, parameters: Parameters) -> list[Sink]:
    sinks: list[Sink] = [FramesCsv(folder)]
    if options.masks:
        sinks.append(MaskFiles(folder))
    if options.video:
        sinks.append(OverlayVideo(folder))
    if options.bag:
        sinks.append(NodeTopicsBag(folder, parameters.node.output_size))
    return sinks


def _resume_incident(incident: dict[str, Any], watch: OddWatch, model: ModelFile) -> str:
    if incident["model_sha256"] != model.sha256:
        return "the incident was recorded with another model, so the monitor starts afresh"
    watch.restore(incident["watch"])
    return "the monitor resumes from the incident's recorded state and settings"


def replay(
    path: Path, out: Path, options: ReplayOptions, job: str = "", recording: Recording | None = None
) -> dict[str, Any]:
    """`job` names the work, so that a rerun can skip it. Returns the summary as stored."""
    if out.resolve() in (path.resolve(), *path.resolve().parents):
        raise InputError(f"--out {out} holds the input: name another folder")
    recording, incident = recording or options.open(path), read_incident(path)
    parameters = Parameters.of({**(incident["monitor"] if incident else {}), **options.parameters})
    exits = read_exits(options.exits) if options.exits else None
    with staged_folder(out, is_result) as folder:
        segmenter = open_segmenter(parameters)
        model, watch = segmenter.model, OddWatch(segmenter.model, parameters.monitor)
        notes = [_resume_incident(incident, watch, model)] if incident else []
        truth = None
        if options.labels:
            coding = ground_truth.read_label_map(options.label_map, model.info.class_names)
            truth = ground_truth.open_labels(options.labels, path, recording, coding)
        drive, report = DriveSummary(model.info, options.void), ReportData()
        with ExitStack() as stack:
            sinks = [stack.enter_context(closing(s)) for s in _sinks(folder, options, parameters)]
            for judged in judge_frames(recording, segmenter, watch):
                drive.add(judged, truth(judged.index, judged.frame) if truth else None)
                for sink in (*sinks, report):
                    sink.add(judged)
        if truth and not drive.tally:
            raise InputError(ground_truth.NO_MATCH)

        figures, odd = drive.figures(), None
        if exits is not None:
            alarms = [(event["start"], event["end"]) for event in drive.events]
            odd = score_alarms(alarms, exits, drive.first_stamp, drive.duration)
            figures |= {name: odd[name] for name in EXIT_FIGURES}
        notes += recording.notes + [watch.uncalibrated] * bool(watch.uncalibrated)
        if unreadable := figures["unreadable_frames"]:
            notes.append(f"{unreadable} frames are unreadable: frames.csv says why")
        notes += [
            f"{count} {kind} stamps: their time of recording was used instead"
            for kind, count in watch.stamp_faults.items()
        ]
        used = {
            "backend": segmenter.backend.name,
            "model_sha256": model.sha256,
            "void": options.void,
        }
        summary = {
            "format_version": RESULT_FORMAT_VERSION,
            "job": job,
            "input": recording.name,
            "topic": recording.topic,
            "figures": figures,
            "states": drive.states,
            "events": drive.events,
            "odd": odd,
            "stamp_faults": watch.stamp_faults,
            "notes": notes,
            "classes": drive.classes(),
            "curves": drive.curves(),
            "settings": {
                "model": parameters.node.model,
                "gamma": model.info.gamma,
                "fps": options.fps,
            }
            | used
            | vars(parameters.monitor),
            "files": sorted([SUMMARY_FILE, "report.html", *(p.name for p in folder.iterdir())]),
        }
        report.write(folder / "report.html", summary)
        write_json(folder / SUMMARY_FILE, summary)
    return read_summary(out)
