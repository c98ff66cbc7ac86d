"""`uncert-seg simulate`: drive seeded scenes of the rendered street in closed loop."""

import argparse
import json
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from uncert_seg_ros.commands import arguments
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.model_file import ModelFile
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import to_json
from uncert_seg_ros.synthetic import scene_parameters as fit
from uncert_seg_ros.synthetic.closed_loop import DRIVERS, drive_scene
from uncert_seg_ros.synthetic.hard_scenes import hard_scene
from uncert_seg_ros.synthetic.records import Record, RecordFile, read_records
from uncert_seg_ros.synthetic.scenes import Scene, basic_scene
from uncert_seg_ros.synthetic.summary import could_have_braked, table

SUITES = {"basic": basic_scene, "hard": hard_scene}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    count = arguments.between(int, 1, 100_000)
    parser.add_argument("--scenes", type=count, default=20, help="how many (default 20)")
    parser.add_argument(
        "--seed", type=arguments.between(int, 0, 10**9), default=0, help="the first scene's"
    )
    parser.add_argument(
        "--suite",
        choices=SUITES,
        default="basic",
        help="basic has flat ground and exact sensors; hard has neither, and 25 scenes a round",
    )
    parser.add_argument(
        "--drivers", nargs="+", choices=DRIVERS, default=[*DRIVERS], help="default: all three"
    )
    parser.add_argument(
        "--out", type=Path, help="a JSON file for each drive; runs resume from it, and can share it"
    )
    again = parser.add_mutually_exclusive_group()
    again.add_argument("--overwrite", action="store_true", help="start --out anew")
    again.add_argument("--show", action="store_true", help="print what --out holds, and not drive")
    arguments.model_options(parser)


def _setup(model: ModelFile, given: Mapping[str, Any]) -> dict[str, Any]:
    """All that decides a drive. A parameter that is given replaces every scene's own value."""
    scene = basic_scene(0)
    values = Parameters.of(fit.scene_parameters(scene, given)).values()
    return {
        "model_sha256": model.sha256,
        "parameters": json.loads(to_json(values | {"model": "", "threads": 0})),
        "given_parameters": sorted(fit.defaults(scene).keys() & given.keys()),
    }


def _fitting_seeds(args: Namespace, given: Mapping[str, Any]) -> list[int]:
    seeds, misfits, warnings = [], Counter[str](), dict[str, None]()
    for seed in range(args.seed, args.seed + args.scenes):
        scene = SUITES[args.suite](seed)
        parameters = Parameters.of(fit.scene_parameters(scene, given))
        if why := fit.misfit(scene, parameters):
            misfits[why] += 1
        else:
            seeds.append(seed)
            warnings |= dict.fromkeys(fit.overestimates(scene, parameters))
    if not seeds:
        raise InputError(
            f"the settings fit none of the {args.scenes} scenes: {'; '.join(misfits)}. "
            "Change the settings, or try the other --suite"
        )
    for why, count in misfits.items():
        print(f"note: {count} of {args.scenes} scenes are left out, since {why}")
    for warning in warnings:
        print(f"note: {warning}, so the simulated robot may hit what yours would not")
    return seeds


def _drive(
    scene: Scene, segmenter: Segmenter, given: Mapping[str, Any], drivers: Sequence[str]
) -> Record:
    parameters = Parameters.of(fit.scene_parameters(scene, given))
    scene = fit.at_most(scene, parameters.driving.max_speed)
    drives = drive_scene(scene, segmenter, parameters, drivers)
    return {
        "seed": scene.seed,
        "kind": scene.kind,
        "obstacle": scene.obstacle.name if scene.obstacle else "",
        "about": scene.about,
        "speed": scene.robot.speed,
        "drives": {name: asdict(drive) for name, drive in drives.items()},
    }


def _ending(drive: dict[str, Any]) -> str:
    if drive["hit_at"] is None:
        return f"{drive['mean_speed']:.1f} m/s"
    return f"HIT at {drive['hit_at']:.1f} m/s" + " (too late to brake)" * (not drive["could_brake"])


def _line(record: Record) -> str:
    endings = "".join(f"  {name} {_ending(drive):15}" for name, drive in record["drives"].items())
    about = f"{record['obstacle']} {record.get('about', '')}".strip()
    return f"{record['seed']:4} {record['kind']:14}{endings}  {about}".rstrip()


def _conclude(records: Sequence[Record]) -> int:
    """The exit status is 1 if the speed limit hit something that it could have braked for."""
    for suite in dict.fromkeys(record["suite"] for record in records):
        print(f"\n{table([record for record in records if record['suite'] == suite])}")
    ours = (record["drives"].get("speed_limit") for record in records)
    return int(any(map(could_have_braked, filter(None, ours))))


def _show(path: Path | None) -> int:
    if path is None:
        raise InputError("--show needs --out, the file to print")
    records = list(read_records(path).values())
    print("\n".join(map(_line, records)) or f"{path} holds no drive yet")
    return _conclude(records)


def run(args: Namespace) -> int:
    if args.show:
        return _show(args.out)
    given = arguments.given_parameters(args)
    seeds = _fitting_seeds(args, given)
    parameters = Parameters.of(fit.scene_parameters(basic_scene(0), given))
    model = parameters.node.read_model()
    segmenter = Segmenter(model, open_backend(model, parameters.backend))
    file = RecordFile(args.out, _setup(model, given), args.overwrite) if args.out else None
    drivers = [name for name in DRIVERS if name in args.drivers]
    print("".join(f"{name}: {DRIVERS[name]}\n" for name in drivers))
    records, stored = [], file.exchange() if file else {}
    for seed in seeds:
        record = stored.get((args.suite, seed), {"drives": {}})
        if missing := [name for name in drivers if name not in record["drives"]]:
            scene = SUITES[args.suite](seed)
            record = {"suite": args.suite} | _drive(scene, segmenter, given, missing)
            if file:
                record = (stored := file.exchange(record))[args.suite, seed]
        records.append(record | {"drives": {name: record["drives"][name] for name in drivers}})
        print(_line(records[-1]), flush=True)
    return _conclude(records)
