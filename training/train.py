"""Train a recipe. Running the same command again resumes it."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from training.engine.console import configure_logging
from training.recipes.reading import load_recipe
from uncert_seg_ros.support.errors import exit_status


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m training.train", description=__doc__)
    parser.add_argument("recipe", help="a YAML file, or the name of a shipped recipe")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="e.g. data.size=176")
    parser.add_argument("--out", type=Path, help="the run's folder (default: runs/RECIPE)")
    args = parser.parse_intermixed_args(argv)

    def command() -> None:
        out = args.out or Path("runs") / Path(args.recipe).stem
        if not out.exists():
            load_recipe(args.recipe, args.overrides)  # a typo is answered before the slow imports
        from training.deployment.whole_run import train_for_export
        from training.engine.saved_recipe import recipe_for_run

        configure_logging()
        recipe, base = recipe_for_run(args.recipe, args.overrides, out)
        print(train_for_export(recipe, out, base))

    return exit_status(command)


if __name__ == "__main__":
    sys.exit(main())
