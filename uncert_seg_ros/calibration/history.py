"""What `calibrate` did to a model file, kept in it so that it can be repeated for new weights."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from uncert_seg_ros.odd.calibration import DAMAGED
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.support.errors import InputError

HISTORY_KEY = "history"


@dataclass(frozen=True)
class Step:
    """One run of `calibrate`. Its paths are absolute."""

    inputs: list[str]
    frames: list[int]  # that each input gave
    wanted: dict[str, Any]  # the flags that shape the calibration
    reading: dict[str, Any]  # and those that say how to read the footage and its labels
    parameters: dict[str, Any]


def history_of(model: ModelFile) -> list[Step] | None:
    """Empty for export's own calibration; None where an earlier release took a step."""
    stored = (model.info.calibration or {}).get(HISTORY_KEY)
    try:
        return None if stored is None else [Step(**step) for step in stored]
    except TypeError as error:
        raise InputError(DAMAGED) from error


def with_history(model: ModelFile, steps: list[Step] | None) -> ModelFile:
    assert model.info.calibration is not None
    stored = None if steps is None else list(map(asdict, steps))
    return model.changed(calibration=model.info.calibration | {HISTORY_KEY: stored})


def steps_to_repeat(path: Path) -> list[Step]:
    model = ModelFile.read(path)
    if steps := history_of(model):
        return steps
    if steps is not None or model.info.calibration is None:
        raise InputError(
            f"uncert-seg calibrate never ran on {path}, so there is nothing to repeat: "
            "--like takes the site's old model file, and --model the new weights"
        )
    report: Mapping[str, Any] = model.info.calibration.get("report", {})
    added = f", with {n} frames from --add" if (n := report.get("added_frames")) else ""
    raise InputError(
        f"an earlier release calibrated {path}, and kept only the names of its footage "
        f"({', '.join(report.get('inputs', [])) or 'none'}{added}): calibrate the new model on "
        "that footage once. --like can then repeat the result"
    )


def located(stored: str, folder: Path | None) -> Path:
    """In `folder`, by as much of its old path as is found there; else where it was."""
    parts = Path(stored).parts[1:]
    moved = [folder.joinpath(*parts[first:]) for first in range(len(parts))] if folder else []
    for path in (*moved, Path(stored)):
        if path.exists():
            return path
    remedy = f", and is not in {folder}" if folder else ": name its new folder with --footage"
    raise InputError(f"the calibration used {stored}, which is no longer there{remedy}")
