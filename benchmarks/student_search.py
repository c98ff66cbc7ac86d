"""The light network's depth, width and input size: quality on `val` against measured speed."""

import argparse
from functools import partial
from pathlib import Path

from tabulate import tabulate

from benchmarks.speed import FRAME, as_segmenter, untrained, whole_frame
from training.comparison.plots import panels
from training.engine.console import configure_logging
from training.engine.run import train
from training.evaluate import evaluate
from training.recipes.reading import load_recipe
from uncert_seg_ros.synthetic.street_renderer import render_street
from uncert_seg_ros.workflows.timing import REFERENCE_GFLOPS, durations, with_machine_speed

# Blocks a stage, width, input size and crop.
CANDIDATES = [
    ("111", 64, 160, 112),
    ("222", 64, 176, 128),
    ("111", 64, 224, 160),
    ("112", 48, 208, 144),
    ("111", 32, 256, 176),
    ("222", 64, 224, 160),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--out", type=Path, default=Path("runs/search"))
    args, rows, rgb = parser.parse_args(), [], render_street(1, 0, FRAME).rgb
    configure_logging()
    for blocks, width, size, crop in CANDIDATES:
        shape = [
            f"network={{blocks: [{','.join(blocks)}], width: {width}}}",
            f"data={{size: {size}, crop: {crop}}}",
        ]
        name = f"b{blocks}_w{width}_{size}"
        run = train(load_recipe("street_search", shape + args.overrides), args.out / name)
        camvid, india = evaluate(run, ["camvid/val", "idd_lite/val"])["results"]
        segmenter = as_segmenter(untrained(load_recipe("street", shape)), size)
        times, gflops = with_machine_speed(partial(durations, whole_frame(segmenter, rgb), 80))
        rate = 1000 / times.mean() * REFERENCE_GFLOPS / gflops
        rows.append((name, rate, camvid["miou"], india["miou"], gflops))
    print(
        tabulate(
            rows,
            ["", "Hz at 75 GFLOP/s", "CamVid mIoU", "IDD mIoU", "GFLOP/s here"],
            "github",
            ("", ".1f", ".3f", ".3f", ".0f"),
        )
    )
    with panels(args.out / "search.png", 1, 2) as axes:
        for axis, column, title in zip(axes, (2, 3), ("CamVid", "IDD Lite"), strict=True):
            for row in rows:
                axis.plot(row[1], row[column], "o", label=row[0])
            axis.set(xlabel="Hz at 75 GFLOP/s", ylabel=f"{title} val mIoU")


if __name__ == "__main__":
    main()
