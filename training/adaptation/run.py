"""An adaptation's whole way: read the footage, train, calibrate, and judge the result."""

import copy
import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from training.adaptation.calibrating import present_odd, with_gamma, with_odd
from training.adaptation.crops import CropSource
from training.adaptation.fitting import Fitting
from training.adaptation.footage import SiteFootage, read_footage
from training.adaptation.judging import judge, with_model
from training.adaptation.lessons import evenly, prepare_lessons
from training.adaptation.recipe import AdaptationRecipe
from training.adaptation.trainable import network_of, with_weights
from training.adaptation.workspace import COMMAND, Workspace, folder_of, job_key
from training.networks.frames import best_device
from uncert_seg_ros.commands.harvest import harvest
from uncert_seg_ros.comparison.page import write_comparison
from uncert_seg_ros.comparison.release_check import ReleaseCheck
from uncert_seg_ros.geometry.sure_ground import PAVED_CLASSES, people_of
from uncert_seg_ros.odd.watch import OddWatch
from uncert_seg_ros.perception.model_file import DEFAULT_MODEL, ModelFile
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.recordings.incidents import each_drive
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.recordings.stretch import Stretch
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import remove_drafts, shipped
from uncert_seg_ros.support.ownership import owned_file

log = logging.getLogger(__name__)
_FRAMES_TO_LABEL, _CANDIDATES_TO_LABEL = 6, 80


@dataclass(frozen=True)
class Adapted:
    check: ReleaseCheck
    page: Path
    model: Path  # in the workspace; --out has a copy only if the check passed
    notes: list[str]


class _RejectedError(Exception):
    """It leaves --out as it was."""


def _check_out(out: Path, source: Path, paths: Sequence[Path]) -> None:
    if out.suffix != ".onnx":
        raise InputError(f"--out must name an .onnx file, not {out}")
    if source.resolve() == out.resolve() or source.resolve().parent == folder_of(out).resolve():
        raise InputError(f"--out would replace {source}, which is being adapted: name a new file")
    if inside := [path for path in paths if path.resolve() in out.resolve().parents]:
        raise InputError(f"--out lies in {inside[0]}, whose files are inputs: name another folder")


class _Adaptation:
    def __init__(
        self, paths: Sequence[Path], out: Path, options: ReplayOptions, recipe: AdaptationRecipe
    ) -> None:
        self._paths, self._options, self._recipe = paths, options, recipe
        self._parameters = Parameters.of(options.parameters)
        self._old = self._parameters.node.read_model()
        self._teacher = network_of(self._old).to(best_device())
        self._people = self._old.info.class_ids(
            people_of(self._parameters.free_space, self._old.info)
        )
        job = job_key(paths, options, self._old, recipe)
        self.workspace = Workspace(folder_of(out), job, options.overwrite)
        self._notes: list[str] = []

    def _read(self) -> SiteFootage:
        log.info("Reading the footage.")
        footage = read_footage(self._paths, self._options, self._old.info)
        labelled = sum(frame.labels is not None for frame in footage.frames)
        log.info("It learns from %d frames, %d of them labelled.", len(footage.frames), labelled)
        for x in footage.held_back:
            log.info(
                "Held back: %s from %.1f s to %.1f s, with %d labelled frames.",
                *(x.name, x.start, x.end, x.labelled_frames),
            )
        return footage

    def _crops(self, footage: SiteFootage) -> CropSource:
        info, recipe = self._old.info, self._recipe
        log.info("The old model labels the frames.")
        lessons = prepare_lessons(footage.frames, self._teacher, info, self._people, recipe)
        named = {*PAVED_CLASSES, *self._parameters.clouds.drivable_classes}
        ground = [name for name in info.class_names if name in named]
        return CropSource(
            lessons, recipe, info.multiple, info.class_names, ground, self._people, best_device()
        )

    def _trained(self, footage: SiteFootage) -> ModelFile:
        network = copy.deepcopy(self._teacher)
        fitting = Fitting(network, self._recipe)
        if state := self.workspace.saved_progress():
            fitting.restore(state)
            log.info("Resuming after step %d.", fitting.progress.steps)
        if fitting.progress.share(self._recipe) < 1:
            fitting.run(self._crops(footage), lambda: self.workspace.save_progress(fitting.state()))
        record = {
            "from": self._old.weights_sha256,
            "inputs": [path.resolve().name for path in self._paths],
            "labelled_frames": sum(frame.labels is not None for frame in footage.frames),
            "steps": fitting.progress.steps,
            "recipe": self._recipe.model_dump(),
        }
        training = self._old.info.training
        adapted = {"adapted": [*training.get("adapted", []), record]}
        return with_weights(self._old, network).changed(training=training | adapted)

    def _calibrated(self, model: ModelFile, footage: SiteFootage) -> ModelFile:
        log.info("Calibrating.")
        model = with_gamma(model, footage, self._parameters)
        model, said = with_odd(
            model, self._old, footage, self._parameters, self._recipe.minutes_to_replace
        )
        change = "was raised to" if model.info.gamma > self._old.info.gamma else "stays at"
        self._notes += [said, f"γ {change} {model.info.gamma:.3f}."]
        if "miss_rate" in (self._old.info.calibration or {}):
            self._notes.append(
                "The old model's miss rate does not hold for new weights, and was dropped: "
                "run calibrate --add --miss-rate again."
            )
        return model

    def _baseline(self, footage: SiteFootage) -> Path | None:
        """The old model, with an ODD that fits these parameters. Else it would give no verdict."""
        old, parameters = self._old, self._parameters
        if (watch := OddWatch(old, parameters.monitor)).calibration:
            return Path(parameters.node.model) if parameters.node.model else None
        if present := present_odd(old):
            return self.workspace.write_model(
                "old.onnx", present.stored_in(old, watch.meter.mask_sha256)
            )
        return self.workspace.write_model("old.onnx", with_odd(old, old, footage, parameters, 0)[0])

    def _suggest_labels(self, footage: SiteFootage, model: Path) -> None:
        folder, some = (
            self.workspace.folder / "to_label",
            evenly(footage.frames, _CANDIDATES_TO_LABEL),
        )
        if not folder.exists():  # or labels that are drawn there would lose their frames
            among = [
                {x.index for x in some if x.drive == drive} for drive in range(len(self._paths))
            ]
            options = with_model(self._options, model)
            harvest(self._paths, folder, options, _FRAMES_TO_LABEL, False, Stretch(), among=among)
        self._notes.append(
            "There were no labels, so accuracy was not measured, and being surer is not being "
            f"right. The frames that are most worth labelling are in {folder / 'images'}."
        )

    def __call__(self, recipe_file: Path | None) -> Adapted:
        footage, folder = self._read(), self.workspace.folder
        self.workspace.write_recipe(self._recipe, recipe_file)
        path = self.workspace.write_model(
            "new.onnx", self._calibrated(self._trained(footage), footage)
        )
        log.info("Replaying the held-back stretches with the old model and the new one.")
        models = {folder / "old": self._baseline(footage), folder / "new": path}
        check = judge(self._paths, footage.held_back, self._options, models)
        page = write_comparison(folder / "comparison", check, self._options.overwrite)
        if not self._options.labels:
            self._suggest_labels(footage, path)
        elif not any(stretch.labelled_frames for stretch in footage.held_back):
            self._notes.append(
                "Training needed every labelled frame, so accuracy was not measured: label a few "
                "more, far apart, and look at the pictures."
            )
        return Adapted(check, page, path, self._notes)


def adapt(
    inputs: Sequence[Path],
    out: Path,
    options: ReplayOptions,
    recipe: AdaptationRecipe,
    recipe_file: Path | None = None,
) -> Adapted:
    """Writes `out` only if the new model passes. The same call again resumes."""
    paths, named = each_drive(inputs), Parameters.of(options.parameters).node.model
    _check_out(out, Path(named).expanduser() if named else shipped(DEFAULT_MODEL), inputs)
    adaptation = _Adaptation(paths, out, options, recipe)
    with suppress(_RejectedError), owned_file(out, COMMAND, options.overwrite) as draft:
        remove_drafts(adaptation.workspace.folder)
        result = adaptation(recipe_file)
        if not result.check.passed:
            raise _RejectedError
        shutil.copyfile(result.model, draft)
    return result
