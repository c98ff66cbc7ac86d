"""Recordings through calibration: one step, its record, and the repeat of recorded steps."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from uncert_seg_ros.calibration.fitting import Aim, widen
from uncert_seg_ros.calibration.footage import Footage, measure_footage
from uncert_seg_ros.calibration.history import Step, history_of, located, with_history
from uncert_seg_ros.calibration.miss_rate import fit_miss_rate
from uncert_seg_ros.calibration.procedure import calibrate_on, refuse_silence
from uncert_seg_ros.calibration.score_fitting import with_wanted_gamma
from uncert_seg_ros.calibration.screening import left_out_report, refuse_lost, usable
from uncert_seg_ros.calibration.sensitivity import alarming_severities
from uncert_seg_ros.odd.calibration import Calibration
from uncert_seg_ros.odd.frame_statistics import FrameMeter, read_ignore_mask
from uncert_seg_ros.perception.backends.interface import BackendSettings
from uncert_seg_ros.perception.classes import VOID_ID
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.perception.scaling import scale_nearest
from uncert_seg_ros.pipeline.overlap import SharedSegmenter, segmented
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.incidents import each_drive
from uncert_seg_ros.recordings.labels import NO_MATCH
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.recordings.recording import Recording
from uncert_seg_ros.recordings.stretch import Stretch
from uncert_seg_ros.support.errors import InputError

READING_OPTIONS = ("topic", "fps", "labels", "label_map", "first_mask", "masks_drawn_on")
_OF_THE_MACHINE = ("model", *(spec.name for spec in fields(BackendSettings)))


@dataclass(frozen=True)
class CalibrateOptions:
    budget: float = 1.0
    add: bool = False
    stretch: Stretch = field(default_factory=Stretch)
    certain_share: float | None = None
    precision: float | None = None
    must_alarm: Sequence[Path] = ()
    miss_rate: float | None = None


class CalibrationRun:
    """One step of a calibration: new limits, or wider ones."""

    def __init__(
        self,
        model: ModelFile,
        paths: Sequence[Path],
        options: ReplayOptions,
        wanted: CalibrateOptions,
    ) -> None:
        self._options, self._wanted = options, wanted
        self._paths, self._parameters = each_drive(paths), Parameters.of(options.parameters)
        self._inputs = list(map(options.open, self._paths))
        self._alarming = list(map(options.open, each_drive(wanted.must_alarm)))
        model = model.at_size(self._parameters.node.input_size)
        self._segmenter = SharedSegmenter.open(model, self._parameters.backend)
        self._settings = self._parameters.monitor
        self._meter = FrameMeter(self._settings, read_ignore_mask(self._settings.ignore_mask))

    def _with_truth(self, needs_labels: bool) -> Iterator[tuple[Prediction, np.ndarray]]:
        """Where no labels are needed, the model's own stand in for the truth."""
        info, stretch, count = self._segmenter.model.info, self._wanted.stretch, 0
        for recording in map(self._options.open, self._paths):
            pairs: Iterator[tuple[np.ndarray, np.ndarray | None]]
            labels = self._options.open_labels(recording, info.class_names, info.class_colours)
            if needs_labels and labels:
                pairs = stretch.labelled(recording, labels)
            else:
                pairs = ((rgb, None) for _, _, rgb, _ in stretch.frames(recording))
            for (_, truth), found in segmented(self._segmenter, pairs, lambda pair: pair[0]):
                truth, count = found.labels if truth is None else truth, count + 1
                if self._meter.ignored is not None:
                    truth = np.where(scale_nearest(self._meter.ignored, found.size), VOID_ID, truth)
                yield found, truth.astype(np.uint8)
        if not count:
            raise InputError(NO_MATCH)

    def _footage(self, recording: Recording, stretch: Stretch) -> Footage:
        frames = ((index, rgb, elapsed) for index, _, rgb, elapsed in stretch.frames(recording))
        measuring = self._segmenter, self._meter, self._settings
        return measure_footage(frames, *measuring, recording.name, recording.is_video)

    def _fitted(self, drives: Sequence[Footage], earlier: Calibration | None) -> Calibration:
        settings, floor = self._settings, self._settings.min_expected_accuracy
        for drive in drives:
            refuse_lost(drive, floor)
        must_alarm = [self._footage(recording, Stretch()) for recording in self._alarming]
        if calibration := earlier:
            kept = [usable(drive, floor) for drive in drives]
            for drive in kept:
                if not len(drive.distinct):
                    raise InputError(
                        f"{drive.name} has nothing to add: its frames are blank or lost"
                    )
                calibration = widen(calibration, drive, settings)
            refuse_silence(calibration, must_alarm, settings)
            inputs = [*calibration.report.get("inputs", []), *(drive.name for drive in drives)]
            calibration.report.update(inputs=inputs, left_out=left_out_report(kept))
        else:
            aim = Aim(settings, floor, self._wanted.budget, must_alarm=must_alarm)
            calibration, kept = calibrate_on(drives, aim)
        calibration.report.update(
            detects=alarming_severities(calibration, kept, self._segmenter, self._meter, settings),
            corridor_blob=calibration.limits.get("corridor_blob", 1.0),
            must_alarm=[drive.name for drive in must_alarm],
        )
        return calibration

    def __call__(self) -> ModelFile:
        wanted, mask, model = self._wanted, self._meter.mask_sha256, self._segmenter.model
        earlier = Calibration.of(model, mask) if wanted.add else None
        history = history_of(model) if wanted.add else []
        bound = (model.info.calibration or {}).get("miss_rate") if wanted.add else None
        if wanted.precision or wanted.certain_share:
            pairs = self._with_truth(needs_labels=bool(wanted.precision))
            model = with_wanted_gamma(model, pairs, wanted.precision, wanted.certain_share)
            self._segmenter.model = model
        if wanted.miss_rate:
            groups = self._parameters.clouds, self._parameters.free_space
            bound = asdict(fit_miss_rate(self._with_truth(True), wanted.miss_rate, *groups))
        drives = [self._footage(recording, wanted.stretch) for recording in self._inputs]
        # The other sizes' calibrations are the old ODD, which must not pass for this one.
        model = self._fitted(drives, earlier).stored_in(model.changed(other_sizes=None), mask)
        if bound and model.info.calibration:
            model = model.changed(calibration=model.info.calibration | {"miss_rate": bound})
        step = _recorded(self._paths, list(map(len, drives)), self._options, wanted)
        return with_history(model, None if history is None else [*history, step])


def _absolute(path: str | Path) -> str:
    return str(Path(path).expanduser().resolve())


def _recorded(
    paths: Sequence[Path], frames: list[int], options: ReplayOptions, wanted: CalibrateOptions
) -> Step:
    start, end = wanted.stretch.start, wanted.stretch.end
    flags = asdict(wanted) | {
        "stretch": [start, end] if end < math.inf else [start],
        "must_alarm": list(map(_absolute, wanted.must_alarm)),
    }
    reading = {name: getattr(options, name) for name in READING_OPTIONS}
    files = ["label_map"] * bool(options.label_map)
    files += ["labels"] * bool(options.labels and Path(options.labels).exists())  # or a topic
    parameters = {k: v for k, v in options.parameters.items() if k not in _OF_THE_MACHINE}
    if parameters.get("ignore_mask"):
        parameters["ignore_mask"] = _absolute(parameters["ignore_mask"])
    reading |= {name: {"file": _absolute(reading[name])} for name in files}
    return Step(list(map(_absolute, paths)), frames, flags, reading, parameters)


def _rerun(
    step: Step, model: ModelFile, given: ReplayOptions, footage: Path | None
) -> CalibrationRun:
    """The parameters that are `given` now override those of the step."""
    reading: dict[str, Any] = {
        name: located(value["file"], footage) if isinstance(value, dict) else value
        for name, value in step.reading.items()
    }
    reading["labels"] = reading["labels"] and str(reading["labels"])
    parameters = dict(step.parameters)
    if parameters.get("ignore_mask") and "ignore_mask" not in given.parameters:
        parameters["ignore_mask"] = str(located(parameters["ignore_mask"], footage))
    flags: dict[str, Any] = step.wanted | {
        "stretch": Stretch(*step.wanted["stretch"]),
        "must_alarm": [located(path, footage) for path in step.wanted["must_alarm"]],
    }
    options = replace(given, parameters={**parameters, **given.parameters}, **reading)
    paths = [located(path, footage) for path in step.inputs]
    return CalibrationRun(model, paths, options, CalibrateOptions(**flags))


def repeated(steps: Sequence[Step], options: ReplayOptions, footage: Path | None) -> ModelFile:
    model = ModelFile.read(Parameters.of(options.parameters).node.model)
    if steps[0].wanted["add"] and history_of(model):
        raise InputError(
            "the old file widened its export's own calibration, and --model has another: "
            "give the new weights as they were exported"
        )
    for path in (path for step in steps for path in step.inputs):
        located(path, footage)  # before hours of work
    for number, step in enumerate(steps, 1):
        try:
            model = _rerun(step, model, options, footage)()
        except InputError as error:
            raise InputError(f"step {number} of {len(steps)}: {error}") from error
        found = (history_of(model) or [step])[-1].frames
        for path, then, now in zip(step.inputs, step.frames, found, strict=True):
            if then != now:
                raise InputError(
                    f"{Path(path).name} gave {then} frames then and gives {now} now, so it is not "
                    "the same footage: restore it, or calibrate without --like"
                )
    return model
