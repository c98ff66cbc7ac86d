"""Replaying one recording into a folder of results."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from uncert_seg_ros.pipeline.decide import Pipeline
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.incidents import read_incident
from uncert_seg_ros.recordings.labels import NO_MATCH
from uncert_seg_ros.recordings.options import ReplayOptions, open_segmenter
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.replay.exits import read_exits, score_alarms
from uncert_seg_ros.replay.figures import EXIT_FIGURES
from uncert_seg_ros.replay.incident_settings import AtCameraSize, incident_parameters, resume
from uncert_seg_ros.replay.judging import judge_frames
from uncert_seg_ros.replay.node_topics import NodeTopicsBag
from uncert_seg_ros.replay.results import (
    RESULT_FORMAT_VERSION,
    SUMMARY_FILE,
    read_summary,
)
from uncert_seg_ros.replay.samples import SampleFile
from uncert_seg_ros.replay.sensors import Sensors
from uncert_seg_ros.replay.sinks import FramesCsv, MaskFiles, OverlayVideo, Sink
from uncert_seg_ros.report.advice import command_templates
from uncert_seg_ros.report.drive_page import ReportData
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import write_json
from uncert_seg_ros.support.ownership import owned_folder


def replay(path: Path, out: Path, options: ReplayOptions, job: str = "") -> dict[str, Any]:
    """`job` names a fleet's work, so that a rerun can skip it. Returns the summary as stored."""
    if out.resolve() in (path.resolve(), *path.resolve().parents):
        raise InputError(f"--out {out} holds the input: name another folder")
    if options.labels and out.resolve() in Path(options.labels).resolve().parents:
        raise InputError(f"--out {out} holds the --labels: name another folder")
    recording, incident = options.open(path), read_incident(path) or {}
    parameters, notes = Parameters.of(options.parameters), list[str]()
    if incident:
        parameters, notes = incident_parameters(incident, options.parameters)
    exits = read_exits(options.exits) if options.exits else None
    with owned_folder(out, "replay", options.overwrite, SUMMARY_FILE) as folder:
        pipeline = Pipeline(open_segmenter(parameters), parameters)
        if incident and resume(incident, pipeline, notes) and not options.labels:
            # Only the network's own frames repeat the verdicts. Masks are drawn at full size.
            recording = options.open(path, exact=True)
            pipeline.segmenter = AtCameraSize(pipeline.segmenter, incident.get("frame_size"))
        sensors, report = Sensors(recording, options, parameters, incident), ReportData()
        with _sinks(folder, recording, options, pipeline) as sinks:
            drive = _run(recording, options, pipeline, sensors, [*sinks, report], bool(job))

        figures, odd = drive.figures(), None
        if exits is not None:
            alarms = [(event["start"], event["end"]) for event in drive.events]
            odd = score_alarms(alarms, exits, drive.first_stamp, drive.duration)
            figures |= {name: odd[name] for name in EXIT_FIGURES}
        summary = {
            "format_version": RESULT_FORMAT_VERSION,
            "job": job,
            "input": recording.name,
            "topic": recording.topic,
            "figures": figures,
            "verdict": drive.verdict(odd),
            **drive.stored(),
            "odd": odd,
            "stamp_faults": pipeline.watch.stamp_faults,
            "notes": notes + recording.notes + _fault_notes(pipeline, figures),
            "settings": _settings(pipeline, options, sensors.sees_ground),
            "files": sorted([SUMMARY_FILE, "report.html", *(p.name for p in folder.iterdir())]),
        }
        commands = command_templates(path, recording.topic, options, parameters)
        about = {"commands": commands, "in_fleet": bool(job), "limits": pipeline.watch.limits()}
        report.write(folder / "report.html", summary, about)
        write_json(folder / SUMMARY_FILE, summary)
    return read_summary(out)


@contextmanager
def _sinks(
    folder: Path, recording: Recording, options: ReplayOptions, pipeline: Pipeline
) -> Iterator[list[Sink]]:
    wanted = (
        (True, lambda: FramesCsv(folder)),
        (True, lambda: SampleFile(folder)),
        (options.masks, lambda: MaskFiles(folder, pipeline.parameters)),
        (options.video, lambda: OverlayVideo(folder)),
        (options.bag, lambda: NodeTopicsBag(folder, recording, options, pipeline)),
    )
    with ExitStack() as stack:
        yield [stack.enter_context(closing(make())) for is_wanted, make in wanted if is_wanted]


def _run(
    recording: Recording,
    options: ReplayOptions,
    pipeline: Pipeline,
    sensors: Sensors,
    sinks: list[Sink],
    in_fleet: bool,
) -> DriveSummary:
    info, parameters = pipeline.segmenter.model.info, pipeline.parameters
    truth = options.open_labels(recording, info.class_names, info.class_colours, in_fleet)
    people = parameters.free_space.people_classes
    drive = DriveSummary(info, options.void, parameters.monitor, people)
    for judged in judge_frames(recording, pipeline, sensors):
        judged = drive.add(judged, truth(judged.index, judged.frame) if truth else None)
        for sink in sinks:
            sink.add(judged)
    if truth:
        recording.notes += truth.leftovers()
        if not drive.tally:
            raise InputError(NO_MATCH)
    elif options.labels:
        recording.notes.append("--labels has no folder of this drive's name, so it has no labels")
    return drive


def _fault_notes(pipeline: Pipeline, figures: dict[str, float]) -> list[str]:
    notes = pipeline.watch.notices()
    if unreadable := figures["unreadable_frames"]:
        notes.append(f"{unreadable} frames are unreadable: frames.csv says why")
    return notes + [
        f"{count} {kind} stamps: their time of recording was used instead"
        for kind, count in pipeline.watch.stamp_faults.items()
    ]


def _settings(pipeline: Pipeline, options: ReplayOptions, sees_ground: bool) -> dict[str, Any]:
    model, parameters = pipeline.segmenter.model, pipeline.parameters
    settings = {
        "model": parameters.node.model,
        "input_size": model.info.input_size,
        "gamma": model.info.gamma,
        "fps": options.fps,
        "backend": pipeline.segmenter.backend.name,
        "model_sha256": model.sha256,
        "void": options.void,
        **vars(parameters.monitor),
    }
    for group in (parameters.clouds, parameters.free_space, parameters.driving) * sees_ground:
        settings |= vars(group)
    return settings
