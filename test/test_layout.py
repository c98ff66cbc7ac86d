import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    *(
        f"uncert_seg_ros.{name}"
        for name in (
            *("support", "perception", "odd", "geometry", "driving", "pipeline", "metrics"),
            *("recordings", "synthetic", "calibration", "adoption", "replay", "report"),
            *("comparison", "commands", "ros"),
        )
    ),
    *(
        f"training.{name}"
        for name in ("recipes", "data", "networks", "losses", "methods", "engine")
    ),
    *(f"training.{name}" for name in ("deployment", "comparison", "adaptation", "studies")),
]


def imported_by(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    barred = [*LAYERS[LAYERS.index(layer) + 1 :], "uncert_seg_ros.__main__", "benchmarks"]
    barred += ["rclpy"] * (layer != "uncert_seg_ros.ros")
    names = list(imported_by(ROOT / layer.replace(".", "/")))
    assert names and not [n for n in names if n.startswith(tuple(f"{x}." for x in barred))]


def test_training_holds_only_its_commands_at_the_top():
    found = {path.stem for path in ROOT.glob("training/*.py")}
    assert found == {"__init__", "train", "export", "evaluate", "table", "adapt"}


def test_no_module_lies_loose_at_the_top_of_the_package():
    assert {path.stem for path in ROOT.glob("uncert_seg_ros/*.py")} == {"__init__", "__main__"}
