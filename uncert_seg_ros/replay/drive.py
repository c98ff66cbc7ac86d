"""Replaying one recording into a folder of results."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import write_json
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.ownership import owned_folder
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.recordings.incidents import read_incident
from uncert_seg_ros.recordings.recording import Frame, Recording
from uncert_seg_ros.replay.advice import command_templates
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.replay.exits import read_exits, score_alarms
from uncert_seg_ros.replay.judging import judge_frames
from uncert_seg_ros.replay.labels import NO_MATCH
from uncert_seg_ros.replay.node_topics import NodeTopicsBag
from uncert_seg_ros.replay.options import ReplayOptions, follow, open_segmenter
from uncert_seg_ros.replay.report import ReportData
from uncert_seg_ros.replay.results import (
    EXIT_FIGURES,
    RESULT_FORMAT_VERSION,
    SUMMARY_FILE,
    first_release_files,
    read_summary,
)
from uncert_seg_ros.replay.sinks import FramesCsv, MaskFiles, OverlayVideo, Sink


def _resume_incident(incident: dict[str, Any], watch: OddWatch, model: ModelFile) -> str:
    if incident["model_sha256"] != model.sha256:
        return "the incident was recorded with another model, so the monitor starts afresh"
    watch.restore(incident["watch"])
    return "the monitor resumes from the incident's recorded state and settings"


def _motion(
    recording: Recording, options: ReplayOptions, incident: dict[str, Any], watch: OddWatch
) -> Callable[[int, Frame], bool | None]:
    odom, recorded = follow(recording, options.odom, "Odometry"), incident.get("moving", [])

    def moving(index: int, frame: Frame) -> bool | None:
        if odom is None:
            return recorded[index] if index < len(recorded) else None
        odometry = odom.nearest(frame.stamp, watch.settings.camera_timeout)
        return odometry and watch.settings.is_moving(odometry)

    return moving


def _fault_notes(watch: OddWatch, figures: dict[str, float]) -> list[str]:
    notes = [watch.uncalibrated] * bool(watch.uncalibrated)
    if unreadable := figures["unreadable_frames"]:
        notes.append(f"{unreadable} frames are unreadable: frames.csv says why")
    return notes + [
        f"{count} {kind} stamps: their time of recording was used instead"
        for kind, count in watch.stamp_faults.items()
    ]


def replay(path: Path, out: Path, options: ReplayOptions, job: str = "") -> dict[str, Any]:
    """`job` names a fleet's work, so that a rerun can skip it. Returns the summary as stored."""
    if out.resolve() in (path.resolve(), *path.resolve().parents):
        raise InputError(f"--out {out} holds the input: name another folder")
    if options.labels and out.resolve() in Path(options.labels).resolve().parents:
        raise InputError(f"--out {out} holds the --labels: name another folder")
    if (options.depth or options.camera_info) and not (options.bag and options.camera_info):
        raise InputError("clouds need both --bag and --camera-info")
    recording, incident = options.open(path), read_incident(path) or {}
    parameters = Parameters.of({**incident.get("monitor", {}), **options.parameters})
    if "input_size" in incident and parameters.node.read_model().info.fixed_size is None:
        parameters = Parameters.of(
            parameters.values()
            | {"input_size": parameters.node.input_size or incident["input_size"]}
        )
    exits = read_exits(options.exits) if options.exits else None
    with owned_folder(out, "replay", options.overwrite, first_release_files(out)) as folder:
        segmenter = open_segmenter(parameters)
        model, watch = segmenter.model, OddWatch(segmenter.model, parameters.monitor)
        notes = [_resume_incident(incident, watch, model)] if incident else []
        truth = options.open_labels(recording, model.info.class_names)
        drive, report = DriveSummary(model.info, options.void, parameters.monitor), ReportData()
        with ExitStack() as stack:
            sinks: list[Sink] = [stack.enter_context(closing(FramesCsv(folder)))]
            for wanted, kind in ((options.masks, MaskFiles), (options.video, OverlayVideo)):
                sinks += [stack.enter_context(closing(kind(folder)))] if wanted else []
            if options.bag:
                topics = NodeTopicsBag(folder, recording, options, parameters, watch.meter.ignored)
                sinks.append(stack.enter_context(closing(topics)))
            moving = _motion(recording, options, incident, watch)
            for judged in judge_frames(recording, segmenter, watch, moving):
                judged = drive.add(judged, truth(judged.index, judged.frame) if truth else None)
                for sink in (*sinks, report):
                    sink.add(judged)
        notes += truth.leftovers() if truth else []
        if truth and not drive.tally:
            raise InputError(NO_MATCH)

        figures, odd = drive.figures(), None
        if exits is not None:
            alarms = [(event["start"], event["end"]) for event in drive.events]
            odd = score_alarms(alarms, exits, drive.first_stamp, drive.duration)
            figures |= {name: odd[name] for name in EXIT_FIGURES}
        settings = {
            "model": parameters.node.model,
            "input_size": model.info.input_size,
            "gamma": model.info.gamma,
            "fps": options.fps,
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
            "verdict": drive.verdict(),
            "states": drive.states,
            "events": drive.events,
            "doubts": drive.doubts,
            "odd": odd,
            "stamp_faults": watch.stamp_faults,
            "notes": notes + recording.notes + _fault_notes(watch, figures),
            "classes": drive.classes(),
            "curves": drive.curves(),
            "settings": settings | vars(parameters.monitor),
            "files": sorted([SUMMARY_FILE, "report.html", *(p.name for p in folder.iterdir())]),
        }
        about = {
            "commands": command_templates(path, recording.topic, options, parameters),
            "in_fleet": bool(job),
            "colours": model.info.class_colours,
            "fraction_limit": watch.limits().get("uncertain_fraction"),
            "blob_limit": watch.limits().get("corridor_blob", 1.0),
        }
        report.write(folder / "report.html", summary, about)
        write_json(folder / SUMMARY_FILE, summary)
    return read_summary(out)
