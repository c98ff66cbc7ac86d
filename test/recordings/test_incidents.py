import numpy as np
import pytest

from uncert_seg_ros.geometry.sight import Sight
from uncert_seg_ros.odd.status import OddStatus
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.prediction import Prediction
from uncert_seg_ros.pipeline.decide import Decider
from uncert_seg_ros.pipeline.frame import Frame
from uncert_seg_ros.pipeline.outcome import Outcome
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.pipeline.sensors import Readings
from uncert_seg_ros.recordings.incident_recorder import IncidentRecorder
from uncert_seg_ros.recordings.inputs import open_recording


def record(folder, states, **values):
    """Frames of 75 kB at 4 Hz."""
    model, image = ModelFile.read(), np.zeros((100, 250, 3), np.uint8)
    saving = {"incident_folder": str(folder), "incident_before": 1, "incident_after": 0.5}
    recorder = IncidentRecorder(Decider(model, Parameters.of(saving | values)), print)
    found = Prediction(image, None, None, None, model.info, (100, 250))
    for step, state in enumerate(states):
        frame = Frame(now := 1000 + step / 4, now, None)
        readings = Readings(Sight(now, now))
        recorder.add(Outcome(frame, OddStatus(state, ""), prediction=found, readings=readings))
        recorder.tick(now)
    recorder.close()
    return sorted(folder.glob("incident_1970*"))


def arrivals(incident):
    return [frame.arrival for frame in open_recording(incident).frames()]


def test_the_cap_removes_the_oldest_incidents_and_nothing_else(tmp_path):
    (labelled := tmp_path / "incident_0/frames/000000.json").parent.mkdir(parents=True)
    labelled.write_text("a user's polygons")
    (tmp_path / "incident_0/incident.json").touch()
    (tmp_path / "incident_notes").mkdir()
    states = ["out_of_odd" if step % 40 == 21 else "in_odd" for step in range(200)]
    kept = record(tmp_path, states, incident_cap_mb=2)
    assert (tmp_path / "incident_notes").is_dir() and labelled.exists()
    assert sum(file.stat().st_size for file in tmp_path.glob("incident_1970*/*")) <= 2_000_000
    assert len(kept) == 3
    assert arrivals(kept[-1]) == list(np.arange(1044.25, 1045.8, 0.25))


@pytest.mark.parametrize("exit_at", [0, 3, 30])
def test_a_full_buffer_never_loses_the_exit_itself(tmp_path, exit_at):
    states = ["in_odd"] * exit_at + ["out_of_odd"] * 40
    limits = {"incident_cap_mb": 1, "incident_before": 60, "incident_after": 60}
    (incident,) = record(tmp_path, states, **limits)
    assert 1000 + exit_at / 4 in arrivals(incident) and len(arrivals(incident)) <= 12
