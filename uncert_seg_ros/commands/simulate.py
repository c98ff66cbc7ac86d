"""`uncert-seg simulate`: drive seeded scenes of the rendered street in closed loop."""

import argparse
import hashlib
import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

from uncert_seg_ros.commands import arguments
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.perception.segmenter import Segmenter
from uncert_seg_ros.pipeline.parameters import Parameters
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import to_json, write_json
from uncert_seg_ros.synthetic.closed_loop import DRIVERS, drive_scene
from uncert_seg_ros.synthetic.scenes import CLEAR_KINDS, KINDS, seeded_scene
from uncert_seg_ros.synthetic.world import CAMERA, PARAMETERS, TOP_SPEED

FORMAT_VERSION = 1
_HITS = {
    "thing": "Unknown things hit",
    "person": "People hit",
    "fog": "Hits in fog",
    "dark": "Hits in the dark",
}

Record = dict[str, Any]  # a scene, and each driver's drive through it


def add_arguments(parser: argparse.ArgumentParser) -> None:
    count = arguments.between(int, 1, 100_000)
    parser.add_argument("--scenes", type=count, default=20, help="how many (default 20)")
    parser.add_argument(
        "--seed", type=arguments.between(int, 0, 10**9), default=0, help="the first scene's"
    )
    parser.add_argument(
        "--out", type=Path, help="a JSON file for each drive; a run resumes from it"
    )
    parser.add_argument("--overwrite", action="store_true", help="start --out anew")
    arguments.model_options(parser)


def _stored(path: Path | None, setup: dict[str, Any]) -> dict[int, Record]:
    if path is None or not path.exists():
        return {}
    try:
        content = json.loads(path.read_bytes())
        if content["setup"] == setup:
            return {record["seed"]: record for record in content["scenes"]}
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(
        f"{path} is not a simulation with this model and these parameters: "
        "name another file, or give --overwrite"
    )


def _ending(drive: dict[str, Any]) -> str:
    if drive["hit_at"] is None:
        return f"{drive['mean_speed']:.1f} m/s"
    return f"HIT at {drive['hit_at']:.1f} m/s" + " (too late to brake)" * (not drive["could_brake"])


def table(records: list[Record]) -> str:
    rows = [["", *DRIVERS], ["---"] * (1 + len(DRIVERS))]
    drives = {
        kind: [[r["drives"][name] for r in records if r["kind"] == kind] for name in DRIVERS]
        for kind in KINDS
    }
    for kind, title in _HITS.items():
        hits = (sum(d["hit_at"] is not None and d["could_brake"] for d in x) for x in drives[kind])
        rows.append([f"{title}, of {len(drives[kind][0])}", *map(str, hits)])
    each = ([record["drives"][name] for record in records] for name in DRIVERS)
    late = (sum(d["hit_at"] is not None and not d["could_brake"] for d in x) for x in each)
    rows.append(["Other hits, too late for any driver", *map(str, late)])
    for title, kinds in (
        {"clear road": CLEAR_KINDS} | {f"… {k}": [k] for k in CLEAR_KINDS}
    ).items():
        if chosen := [record["drives"] for record in records if record["kind"] in kinds]:
            shares = (fmean(x[name]["mean_speed"] for x in chosen) / TOP_SPEED for name in DRIVERS)
            title = title if title.startswith("…") else f"Speed kept on {title}"
            rows.append([f"{title}, over {len(chosen)}", *(f"{share:.1%}" for share in shares)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def run(args: Namespace) -> int:
    """Ends with status 1 if the speed limit hit something that it could have braked for."""
    parameters = Parameters.of(PARAMETERS | arguments.given_parameters(args) | CAMERA)
    model = parameters.node.read_model()
    setup = {
        "format_version": FORMAT_VERSION,
        "model_sha256": hashlib.sha256(model.content).hexdigest(),
        "parameters": json.loads(to_json(parameters.values() | {"model": "", "threads": 0})),
    }
    done = {} if args.overwrite else _stored(args.out, setup)
    segmenter = Segmenter(model, open_backend(model, parameters.backend))
    print("".join(f"{name}: {what}\n" for name, what in DRIVERS.items()))
    seeds = range(args.seed, args.seed + args.scenes)
    for seed in seeds:
        if seed not in done:
            scene = seeded_scene(seed)
            drives = drive_scene(scene, segmenter, parameters)
            done[seed] = {
                "seed": seed,
                "kind": scene.kind,
                "obstacle": scene.obstacle.name if scene.obstacle else "",
                "drives": {name: asdict(drive) for name, drive in drives.items()},
            }
            if args.out:
                write_json(args.out, {"setup": setup, "scenes": list(done.values())})
        record = done[seed]
        endings = "".join(f"  {name} {_ending(record['drives'][name]):15}" for name in DRIVERS)
        print(f"{seed:4} {record['kind']:8}{record['obstacle']:16}{endings}".rstrip(), flush=True)
    print(f"\n{table([done[seed] for seed in seeds])}")
    ours = (done[seed]["drives"]["speed_limit"] for seed in seeds)
    return int(any(drive["hit_at"] is not None and drive["could_brake"] for drive in ours))
