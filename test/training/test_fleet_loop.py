"""From an incident to the release check, with each command reading what the last one wrote."""

from pathlib import Path

from incident import record_incident

from training import export, train
from uncert_seg_ros.replay.results import read_summary

# The new labels call every vehicle a building, which spoils that class and no other large one.
RECIPE = """
init: street
classes: street
data:
  source:
    - {name: rendered, frames: 12, weight: 0.01}
    - {name: folder, images: labelled/images, masks: labelled/cvat_masks.zip,
       rename: {vehicle: building}}
  held_out: [{name: folder, images: labelled/images, masks: labelled/cvat_masks.zip}]
  calibration: [{name: folder, images: site}]
  size: 128
  crop: 128
  scales: [1, 1]
network: {name: mobile, width: 48, learnt_prototypes: true, frozen: encoder}
stages:
  tune: {method: distillation, steps: 16, batch_size: 2, learning_rate: 3e-3, loss_stride: 2}
"""


def test_the_gate_rejects_a_retrained_model_that_is_spoilt_in_one_class(
    cli, tmp_path, monkeypatch, folder_of, clear, foggy
):
    monkeypatch.chdir(tmp_path)
    folder_of(clear[:14], "site")
    cli("calibrate", "site", "--input-size", 128, "--out", "old.onnx")
    record_incident(Path("incidents"), clear[14:20] + foggy[:4], model="old.onnx")

    cli(
        "harvest", "incidents", "--end", 0.55, "--model", "old.onnx", "--masks", "--out", "labelled"
    )
    Path("retrain.yaml").write_text(RECIPE)
    assert train.main(["retrain.yaml"]) == 0
    assert export.main(["runs/retrain", "--out", "trained.onnx", "--onnx-only"]) == 0
    cli("calibrate", "--like", "old.onnx", "--model", "trained.onnx", "--out", "new.onnx")

    for name in ("old", "new"):
        labels = "--labels", "labelled/cvat_masks.zip"
        cli("replay", "incidents", *labels, "--model", f"{name}.onnx", "--out", name)
    (incident,) = Path("new").glob("incident_*")
    assert read_summary(incident)["figures"]["alarms"] == 1
    only = "compare", "old", "new", "--no-default-gates", "--fail-on"
    cli(*only, "iou.road.change<-0.15", "iou.sky.change<-0.15")
    assert "FAILED" in cli(*only, "iou.vehicle.change<-0.5", status=1)
