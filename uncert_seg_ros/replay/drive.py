"""Replaying one recording into a folder of results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.labels import NO_MATCH
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.replay.drive_summary import DriveSummary
from uncert_seg_ros.replay.exits import read_exits
from uncert_seg_ros.replay.judging import Playback
from uncert_seg_ros.replay.node_topics import NodeTopicsBag
from uncert_seg_ros.replay.orientation import orientation_notes
from uncert_seg_ros.replay.results import REPORT_FILE, SUMMARY_FILE, Summary, read_summary
from uncert_seg_ros.replay.samples import SampleFile
from uncert_seg_ros.replay.sinks import FramesCsv, MaskFiles, OverlayVideo, Sink
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import write_json
from uncert_seg_ros.support.ownership import owned_folder


class Report(Sink, Protocol):
    def write(self, path: Path, summary: Summary, out: Path) -> None: ...


class Pages(NamedTuple):
    """What makes pages of results. They are written with them, so that neither is there alone."""

    report: Callable[[Path, ReplayOptions, Parameters, int], Report]
    write_index: Callable[[Path, list[dict[str, Any]]], None]


def replay(
    path: Path, out: Path, options: ReplayOptions, job: str = "", pages: Pages | None = None
) -> Summary:
    """Returns the summary as stored.

    `job` names a fleet's work, so that a rerun can skip it. With one, the drive takes only the
    labels in a folder of its name.
    """
    if out.resolve() in (path.resolve(), *path.resolve().parents):
        raise InputError(f"--out {out} holds the input: name another folder")
    if options.labels and out.resolve() in Path(options.labels).resolve().parents:
        raise InputError(f"--out {out} holds the --labels: name another folder")
    exits = read_exits(options.exits) if options.exits else None
    with owned_folder(out, "replay", options.overwrite, SUMMARY_FILE) as folder:
        playback = Playback.open(path, options)
        recording, parameters = playback.recording, playback.parameters
        drive = DriveSummary(playback.segmenter.model.info, options.void, parameters)
        # Where the length is sure, no picture is encoded only to be thinned out later.
        count = (recording.count or 0) * (_is_whole(options) and not recording.is_video)
        reports = [pages.report(path, options, parameters, count)] if pages else []
        with (
            closing(SampleFile(folder, drive.people_ids, count)) as samples,
            _sinks(folder, playback, options) as sinks,
        ):
            _run(playback, options, drive, [samples, *sinks, *reports], bool(job))
            drivable = parameters.clouds.drivable_classes
            drive.unknown_things += samples.paste_unknown_things(playback.segmenter, drivable)
        files = [SUMMARY_FILE, *[REPORT_FILE] * len(reports), *(x.name for x in folder.iterdir())]
        summary = drive.stored(exits, _is_whole(options)) | {
            "job": job,
            "input": recording.name,
            "path": str(path.expanduser().resolve()),
            "topic": recording.topic,
            "limits": playback.watch.limits(),
            "stamp_faults": playback.watch.stamp_faults,
            "notes": playback.notes(),
            "settings": _settings(playback, options),
            "files": sorted(files),
        }
        for report in reports:
            report.write(folder / REPORT_FILE, summary, out)
        write_json(folder / SUMMARY_FILE, summary)
    return read_summary(out)


def _is_whole(options: ReplayOptions) -> bool:
    return (options.start, options.end) == (ReplayOptions.start, ReplayOptions.end)


@contextmanager
def _sinks(folder: Path, playback: Playback, options: ReplayOptions) -> Iterator[list[Sink]]:
    wanted = (
        (True, lambda: FramesCsv(folder)),
        (options.masks, lambda: MaskFiles(folder, playback.parameters)),
        (options.video, lambda: OverlayVideo(folder)),
        (options.bag, lambda: NodeTopicsBag(folder, playback)),
    )
    with ExitStack() as stack:
        yield [stack.enter_context(closing(make())) for is_wanted, make in wanted if is_wanted]


def _run(
    playback: Playback,
    options: ReplayOptions,
    drive: DriveSummary,
    sinks: Sequence[Sink],
    in_fleet: bool,
) -> None:
    recording, info = playback.recording, playback.segmenter.model.info
    truth = options.open_labels(recording, info.class_names, info.class_colours, in_fleet)
    last = None
    for outcome in playback.outcomes():
        outcome = drive.add(outcome, truth(outcome.index, outcome.frame) if truth else None)
        last = outcome.prediction or last
        for sink in sinks:
            sink.add(outcome)
    if last and drive.events and not drive.states["in_odd"]:
        recording.notes += orientation_notes(last, playback.segmenter)
    if truth and _is_whole(options):
        recording.notes += truth.leftovers()
        if not drive.tally:
            raise InputError(NO_MATCH)
    elif options.labels and not drive.tally:
        part = "stretch" if truth else "drive"
        recording.notes.append(f"this {part} has no labels, so its accuracy is not measured")


def _settings(playback: Playback, options: ReplayOptions) -> dict[str, Any]:
    model, parameters = playback.segmenter.model, playback.parameters
    settings = {
        "model": parameters.node.model,
        "input_size": model.info.input_size,
        "gamma": model.info.gamma,
        "fps": options.fps,
        "backend": playback.segmenter.backend.name,
        "model_sha256": model.sha256,
        "void": options.void,
        "people_classes": parameters.free_space.people_classes,
        **vars(parameters.monitor),
    }
    if playback.has_geometry:
        settings |= vars(parameters.clouds) | vars(parameters.free_space) | vars(parameters.driving)
    return settings
