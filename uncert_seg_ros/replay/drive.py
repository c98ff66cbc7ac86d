"""Replaying one recording into a folder of results."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import write_json
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.ownership import owned_folder
from uncert_seg_ros.parameters import Parameters
from uncert_seg_ros.pipeline import Pipeline
from uncert_seg_ros.recordings.incidents import read_incident
from uncert_seg_ros.replay.advice import command_templates
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.replay.exits import read_exits, score_alarms
from uncert_seg_ros.replay.figures import EXIT_FIGURES
from uncert_seg_ros.replay.incident_settings import incident_parameters
from uncert_seg_ros.replay.judging import judge_frames
from uncert_seg_ros.replay.labels import NO_MATCH
from uncert_seg_ros.replay.node_topics import NodeTopicsBag
from uncert_seg_ros.replay.options import ReplayOptions, open_segmenter
from uncert_seg_ros.replay.report import ReportData
from uncert_seg_ros.replay.results import (
    RESULT_FORMAT_VERSION,
    SUMMARY_FILE,
    first_release_files,
    read_summary,
)
from uncert_seg_ros.replay.samples import SampleFile
from uncert_seg_ros.replay.sensors import Sensors
from uncert_seg_ros.replay.sinks import FramesCsv, MaskFiles, OverlayVideo, Sink


def _fault_notes(watch: OddWatch, figures: dict[str, float]) -> list[str]:
    notes = watch.notices()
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
    recording, incident = options.open(path), read_incident(path) or {}
    parameters, notes = Parameters.of(options.parameters), []
    if incident:
        parameters, notes = incident_parameters(incident, options.parameters)
    exits = read_exits(options.exits) if options.exits else None
    earlier = first_release_files(out)
    with owned_folder(out, "replay", options.overwrite, earlier, SUMMARY_FILE) as folder:
        segmenter = open_segmenter(parameters)
        pipeline = Pipeline(segmenter, parameters)
        model, watch = segmenter.model, pipeline.watch
        if incident and incident.get("model_sha256") == model.sha256:
            watch.restore(incident["watch"])
            notes.append("the monitor resumes from the incident's recorded state and settings")
            # Only the network's own frames repeat the verdicts, but masks are drawn at full size.
            recording = options.open(path, full_size=bool(options.labels))
        elif incident:
            notes.append(
                "the incident was recorded with another model, so the monitor starts afresh"
            )
        info = model.info
        truth = options.open_labels(recording, info.class_names, info.class_colours, bool(job))
        drive, report = DriveSummary(model.info, options.void, parameters.monitor), ReportData()
        with ExitStack() as stack:
            sinks: list[Sink] = [stack.enter_context(closing(FramesCsv(folder)))]
            for wanted, kind in (
                (True, SampleFile),
                (options.masks, MaskFiles),
                (options.video, OverlayVideo),
            ):
                sinks += [stack.enter_context(closing(kind(folder)))] if wanted else []
            if options.bag:
                topics = NodeTopicsBag(folder, recording, options, parameters, watch.meter.ignored)
                sinks.append(stack.enter_context(closing(topics)))
            sensors = Sensors(recording, options, parameters, incident)
            for judged in judge_frames(recording, pipeline, sensors):
                judged = drive.add(judged, truth(judged.index, judged.frame) if truth else None)
                for sink in (*sinks, report):
                    sink.add(judged)
        notes += truth.leftovers() if truth else []
        if options.labels and not truth:
            notes.append("--labels has no folder of this drive's name, so it has no labels")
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
            "verdict": drive.verdict(odd),
            **drive.stored(),
            "odd": odd,
            "stamp_faults": watch.stamp_faults,
            "notes": notes + recording.notes + _fault_notes(watch, figures),
            "settings": settings | vars(parameters.monitor),
            "files": sorted([SUMMARY_FILE, "report.html", *(p.name for p in folder.iterdir())]),
        }
        about = {
            "commands": command_templates(path, recording.topic, options, parameters),
            "in_fleet": bool(job),
            "limits": watch.limits(),
        }
        report.write(folder / "report.html", summary, about)
        write_json(folder / SUMMARY_FILE, summary)
    return read_summary(out)
