import re

import pytest
from PIL import Image

from uncert_seg_ros import InputError
from uncert_seg_ros.commands import doctor
from uncert_seg_ros.driving.gate_settings import GateSettings
from uncert_seg_ros.pipeline.parameter_file import read_parameter_file
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.ros.tools import demo_command
from uncert_seg_ros.support.files import read_yaml, shipped


def test_inspect(cli, tmp_path):
    assert re.search(r"3 road.*γ = 0\.\d+.*CamVid.*research", cli("inspect"), re.S)
    assert "does not exist" in cli("inspect", tmp_path / "typo.onnx", status=2)


def test_bench_prints_every_stage(cli):
    text = cli("bench", "--frames", 2, "--size", "320x180", "--all")
    assert re.search(
        r"cpu: [\d.]+ Hz.*decode.*resize.*network.*monitor.*message buffers", text, re.S
    )


def test_the_demo_goes_through_replay_without_ros(
    cli, tmp_path, folder_of, clear, foggy, monkeypatch
):
    monkeypatch.setattr(demo_command, "ros_is_available", lambda: False)
    text = cli("demo", folder_of(clear[:6] + foggy[:6]), "--out", tmp_path / "demo.gif")
    assert re.search("not available.*2.0 m/s +in_odd.*0.0 m/s +out_of_odd", text, re.S)
    with Image.open(tmp_path / "demo.gif") as animation:
        assert animation.n_frames == 6


def test_doctor_finds_no_fault_in_a_sound_install(cli):
    assert "back end cpu runs" in cli("doctor")


def test_doctor_names_each_fault_and_its_mend(cli, monkeypatch):
    errors = {
        "cv2": "AttributeError: _ARRAY_API not found",
        "'cuda'": "libcudnn.so.9: cannot open shared object file",
        "rclpy": "No module named 'rclpy'",
    }
    monkeypatch.setattr(doctor, "_version", lambda name: "2.0")
    monkeypatch.setattr(doctor.nvidia, "gpu_name", lambda: "Orin")
    monkeypatch.setattr(doctor.nvidia, "driver_cuda", lambda: 12)
    answers = {"cuda_version": "13.0", "tensorrt_version": "110000"}
    outcomes = {k: (False, e) for k, e in errors.items()} | {
        k: (True, a) for k, a in answers.items()
    }
    monkeypatch.setattr(
        doctor, "_try", lambda code: next((o for k, o in outcomes.items() if k in code), (True, ""))
    )
    pattern = (
        "uninstall both.*cv2 was built for another NumPy.*needs CUDA 13, and the driver runs 12"
        ".*cannot load TensorRT 11.*cu13-libs.*lacks libcudnn.so.9.*source /opt/ros"
    )
    assert re.search(pattern, cli("doctor", status=1), re.S)


def test_the_shipped_parameter_file_holds_the_defaults():
    assert Parameters.of(read_parameter_file(shipped("config/segment.yaml"))) == Parameters()


def test_parameter_files(tmp_path):
    file = tmp_path / "p.yaml"
    file.write_bytes(
        b"\xef\xbb\xbffront:\r\n"
        b"  uncert_seg: {ros__parameters: {alarm_after: 2, use_sim_time: true}}\r\n"
        b"/**: {ros__parameters: {alarm_after: 1, warn_after: 1}}\r\n"
        b"other: {ros__parameters: {x: 1}}"
    )
    monitor = Parameters.of(read_parameter_file(file)).monitor
    assert (monitor.warn_after, monitor.alarm_after) == (1, 1)  # as in ROS, the later section wins
    file.write_text("uncert_seg: {ros__parameters: {alarm_aftr: 2}}")
    with pytest.raises(InputError, match="did you mean 'alarm_after'"):
        read_parameter_file(file)


def test_no_lock_holds_back_the_gates_zeros_and_the_operator_outranks_it():
    mux = read_yaml(shipped("config/twist_mux.yaml"))["twist_mux"]["ros__parameters"]
    assert not any("odd" in lock["topic"] for lock in mux["locks"].values())
    assert mux["topics"]["navigation"]["priority"] < mux["topics"]["operator"]["priority"]
    assert mux["use_stamped"] == GateSettings().stamped
