"""What each command of uncert-seg does with its arguments, and what it prints."""

import dataclasses
import sys
from argparse import Namespace
from typing import Any

from uncert_seg_ros.errors import InputError
from uncert_seg_ros.metrics.tally import VOID_WORDS
from uncert_seg_ros.ownership import owned_file
from uncert_seg_ros.parameters import Parameters, read_parameter_file
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.replay import drive as replaying
from uncert_seg_ros.replay import fleet, results
from uncert_seg_ros.replay.options import ReplayOptions
from uncert_seg_ros.ros.environment import require_ros, ros_is_available
from uncert_seg_ros.synthetic.rendered_drive import drive_into_fog
from uncert_seg_ros.workflows import adopt as adoption
from uncert_seg_ros.workflows import bench as benchmark
from uncert_seg_ros.workflows import calibrate as calibration
from uncert_seg_ros.workflows import demo as demonstration
from uncert_seg_ros.workflows import harvest as harvesting
from uncert_seg_ros.workflows.describe import describe_calibration, describe_model
from uncert_seg_ros.workflows.doctor import examine
from uncert_seg_ros.workflows.stretch import Stretch
from uncert_seg_ros.workflows.teacher import teacher_of

_PARAMETER_FLAGS = ("model", "backend", "input_size", "channel_order", "bit_depth")


def _parameters(args: Namespace) -> dict[str, Any]:
    flags = {name: value for name in _PARAMETER_FLAGS if (value := vars(args).get(name))}
    return (read_parameter_file(args.params) if vars(args).get("params") else {}) | flags


def _options(args: Namespace) -> ReplayOptions:
    names = {field.name for field in dataclasses.fields(ReplayOptions)}
    given = {name: value for name, value in vars(args).items() if name in names}
    if given.get("label_map") and not given["labels"]:
        raise InputError("--label-map needs --labels")
    return ReplayOptions(_parameters(args), **given)


def _print_drive(name: str, figures: dict[str, Any] | None, notes: list[str]) -> None:
    if figures is None:
        print(f"error: {name}: {'; '.join(notes)}", file=sys.stderr)
        return
    inside = f"{figures['in_odd_share']:.0%} in the ODD"
    print(f"{name}: {figures['frames']} frames, {inside}, {figures['alarms']} alarm(s)")
    shown = ("accuracy", "miou", "auroc", "certain_accuracy", *results.EXIT_FIGURES)
    if scores := [f"{key} {figures[key]:.3g}" for key in shown if figures.get(key) is not None]:
        print(f"  {', '.join(scores)}")
    for note in notes:
        print(f"  note: {note}")


def replay(args: Namespace) -> int:
    options = _options(args)
    gates = [results.Gate.parse(g, bool(args.labels), bool(args.exits)) for g in args.fail_on]
    if len(args.inputs) > 1 or args.scheduler:
        drives = fleet.replay_many(args.inputs, args.out, options, args.jobs, args.scheduler)
        page = "index.html"
    else:
        summary = replaying.replay(args.inputs[0], args.out, options)
        drives, page = [summary | {"name": summary["input"]}], "report.html"
    failed_gates = False
    for drive in drives:
        name = drive["name"] + " (done before)" * drive.get("skipped", False)
        _print_drive(name, drive["figures"], drive["notes"])
        for failure in filter(
            None, (g.failure(drive["figures"]) for g in gates if drive["figures"])
        ):
            print(f"FAILED {drive['name']}: {failure}")
            failed_gates = True
    if args.labels:
        print(VOID_WORDS[args.void])
    print(args.out / page)
    return 2 if any(drive["figures"] is None for drive in drives) else int(failed_gates)


def calibrate(args: Namespace) -> None:
    wanted = calibration.CalibrateOptions(
        args.false_alarms_per_hour,
        args.add,
        Stretch(args.start, args.end),
        args.certain_share,
        args.precision,
        args.must_alarm,
    )
    info = calibration.calibrate(args.inputs, args.out, _options(args), wanted).info
    assert info.calibration is not None
    print(
        describe_calibration(info.calibration["report"]),
        f"γ = {info.gamma:.4f}",
        args.out,
        sep="\n",
    )


def harvest(args: Namespace) -> None:
    if args.teacher and not args.masks:
        raise InputError("--teacher needs --masks")
    stretch, teacher = Stretch(args.start, args.end), args.teacher and teacher_of(args.teacher)
    count = harvesting.harvest(
        args.inputs, args.out, _options(args), args.count, args.varied, stretch, teacher
    )
    rest = "; the others are blank or near copies" if count < args.count else ""
    print(f"{count} frames in {args.out / 'images'}{rest}")


def adopt(args: Namespace) -> None:
    wanted = adoption.AdoptOptions(
        args.classes, args.mean, args.std, args.bgr, args.features, args.images
    )
    print(describe_model(adoption.adopt(args.graph, args.out, _options(args), wanted)))
    print(f"next: uncert-seg calibrate DRIVE… --model {args.out} --out SITE.onnx")


def play(args: Namespace) -> None:
    recording = _options(args).open(args.input)
    require_ros()
    from uncert_seg_ros.ros.player import play as publish

    publish(recording, args.to, args.loop)


def compare(args: Namespace) -> None:
    print(results.compare(*args.results))


def bench(args: Namespace) -> int:
    parameters = Parameters.of(_parameters(args))
    return benchmark.bench(parameters, args.size, args.frames, args.all)


def engine(args: Namespace) -> None:
    parameters = Parameters.of(_parameters(args))
    settings = dataclasses.replace(parameters.backend, backend=args.backend or "tensorrt")
    backend = open_backend(parameters.node.read_model(), settings, args.size)
    print(f"{backend.name} is ready for {args.size[1]}x{args.size[0]}")


def doctor(args: Namespace) -> int:
    findings = examine()
    print(*findings, sep="\n")
    return int(any(finding.level == "FAULT" for finding in findings))


def inspect(args: Namespace) -> None:
    print(describe_model(Parameters.of(_parameters(args)).node.read_model()))


def demo(args: Namespace) -> None:
    recording = _options(args).open(args.input) if args.input else drive_into_fog()
    parameters = Parameters.of(_parameters(args))
    animation = demonstration.Animation(parameters.node.read_model().info, args.out)
    with owned_file(args.out, "demo", args.overwrite, demonstration.is_first_release_demo) as draft:
        if ros_is_available():
            from uncert_seg_ros.ros.demo import run_over_dds

            run_over_dds(recording, parameters.node, animation.add, demonstration.print_state)
        else:
            print(
                "ROS 2 is not available here, so the same drive goes through replay, without DDS."
            )
            demonstration.run_through_replay(recording, parameters, animation)
        animation.save(draft)
    print(args.out)
