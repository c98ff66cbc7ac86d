"""The folder beside the new model: its recipe, how far training got, and the check."""

import hashlib
import logging
import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from ruamel.yaml import YAML

from training.adaptation.recipe import AdaptationRecipe
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.recordings.options import ReplayOptions
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import read_yaml
from uncert_seg_ros.support.ownership import owned_file

log = logging.getLogger(__name__)
COMMAND = "adapt"
PROGRESS_FORMAT_VERSION = 1


def folder_of(out: Path) -> Path:
    return out.with_suffix(".adapt")


def job_key(
    paths: Sequence[Path], options: ReplayOptions, old: ModelFile, recipe: AdaptationRecipe
) -> str:
    """It changes with anything that can change the weights."""
    named = map(Path, filter(None, (*paths, options.labels, options.label_map)))
    files = [file for path in named for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    stats = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    job = stats, replace(options, params=None), old.sha256, recipe.model_dump()
    return hashlib.sha256(repr(job).encode()).hexdigest()


class Workspace:
    def __init__(self, folder: Path, job: str, overwrite: bool) -> None:
        self.folder, self._job, self._overwrite = folder, job, overwrite
        self._progress = folder / "progress.pt"

    def write_recipe(self, recipe: AdaptationRecipe, origin: Path | None) -> None:
        path = self.folder / "recipe.yaml"
        if origin and origin.resolve() == path.resolve():
            return
        if path.is_file() and read_yaml(path) == recipe.model_dump():
            return
        with owned_file(path, COMMAND, self._overwrite) as draft:
            YAML().dump(recipe.model_dump(), draft)

    def write_model(self, name: str, model: ModelFile) -> Path:
        with owned_file(self.folder / name, COMMAND, self._overwrite) as draft:
            model.write(draft)
        return self.folder / name

    def save_progress(self, state: dict[str, Any]) -> None:
        with owned_file(self._progress, COMMAND, self._overwrite) as draft:
            torch.save({"format_version": PROGRESS_FORMAT_VERSION, "job": self._job} | state, draft)

    def saved_progress(self) -> dict[str, Any] | None:
        if not self._progress.exists():
            return None
        try:
            state: dict[str, Any] = torch.load(self._progress, "cpu", weights_only=True)
            is_own = (state["format_version"], state["job"]) == (PROGRESS_FORMAT_VERSION, self._job)
        except (RuntimeError, OSError, EOFError, LookupError, pickle.UnpicklingError) as error:
            raise InputError(f"{self._progress} is damaged: delete it to train again") from error
        if not is_own:
            log.info(
                "The footage, labels, model or settings have changed, so training starts anew."
            )
        return state if is_own else None
