"""What deciding the labels at half size costs: the model file against its weights at full size."""

import argparse
from pathlib import Path

from tabulate import tabulate

from training.data.catalogue import open_set
from training.deployment.calibrating import thinned
from training.deployment.predictor import Predictor, image_tallies, total
from training.engine.warm_start import SHIPPED, earlier_weights, warm_start
from training.networks.build import build_network
from training.recipes.data_schema import SetSpec
from training.recipes.reading import load_recipe
from uncert_seg_ros import Segmenter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", type=Path, help="of the recipe `street`; default: the shipped one"
    )
    parser.add_argument(
        "--sets", nargs="+", default=["cityscapes/test", "camvid/test", "idd_lite/test"]
    )
    parser.add_argument("--frames", type=int, default=70, help="at most, of each set")
    args, recipe = parser.parse_args(), load_recipe("street")
    network, segmenter = build_network(recipe, download=False), Segmenter.load(args.model, "cpu")
    warm_start(network, recipe, earlier_weights(args.model or SHIPPED))
    size, rows = segmenter.model.info.input_size, []
    predictors = Predictor.of_network(network.eval(), size), Predictor.of_segmenter(segmenter)
    for name in args.sets:
        frames = thinned(open_set(SetSpec.model_validate(name), recipe), args.frames)
        full, half = (
            total(image_tallies(p, frames, recipe.class_names)).figures() for p in predictors
        )
        changes = (half[figure] - full[figure] for figure in ("miou", "auroc"))
        rows.append([name, len(frames.samples), full["miou"], *changes])
    headers = ["", "Frames", "mIoU at full size", "Change of mIoU", "Change of AUROC"]
    print(tabulate(rows, headers, "github", ".4f"))


if __name__ == "__main__":
    main()
