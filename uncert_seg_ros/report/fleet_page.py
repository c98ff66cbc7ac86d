"""index.html: a fleet's drives by their need of attention, and the causes of its stops."""

from pathlib import Path
from typing import Any

from uncert_seg_ros.replay.results import model_name
from uncert_seg_ros.replay.stops import CAUSES, ranked_causes
from uncert_seg_ros.report.advice import REMEDIES
from uncert_seg_ros.report.page import write_page

_SHOWN = ("title", "path", "folder", "figures", "notes", "verdict")


def write_index(path: Path, drives: list[dict[str, Any]]) -> None:
    """Each drive is its summary with its `title`, `path` and `folder`."""
    replayed = [drive for drive in drives if drive["figures"]]
    stops = [
        stop | {"folder": x["folder"], "title": x["title"]} for x in replayed for stop in x["stops"]
    ]
    data = {
        "drives": [{key: drive[key] for key in _SHOWN} for drive in drives],
        "model": model_name(replayed[0]) if replayed else "",
        "ranked": ranked_causes(stops),
        "causes": CAUSES,
        "remedies": REMEDIES,
    }
    write_page(path, "index", data)
