"""Make a model for a site from its footage. Running the same command again resumes it."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from training.adaptation.recipe import AdaptationRecipe
from training.engine.console import configure_logging
from uncert_seg_ros.commands import arguments
from uncert_seg_ros.comparison.text import release_text
from uncert_seg_ros.support.errors import exit_status


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m training.adapt", description=__doc__)
    arguments.drives_in(parser, "the new model file")
    arguments.label_options(parser)
    length = parser.add_mutually_exclusive_group()
    length.add_argument(
        "--minutes", type=arguments.between(float, 0.001, 1440), help="train for this long"
    )
    length.add_argument(
        "--steps", type=arguments.between(int, 1, 10**7), help="or for this many steps"
    )
    parser.add_argument("--recipe", type=Path, help="an edited recipe.yaml of an earlier run")
    arguments.stretch_options(parser)
    arguments.sensor_options(parser)
    arguments.driving_options(parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_intermixed_args(argv)

    def command() -> int:
        length = {"steps": args.steps, "minutes": None} if args.steps else {}
        length |= {"minutes": args.minutes} if args.minutes else {}
        options, recipe = arguments.given_options(args), AdaptationRecipe.read(args.recipe, length)
        from training.adaptation.run import adapt  # a typo is answered before the slow imports

        configure_logging()
        result = adapt(args.inputs, args.out.expanduser(), options, recipe, args.recipe)
        print(release_text(result.check), "\n".join(result.notes), result.page, sep="\n\n")
        if result.check.passed:
            print(args.out)
        else:
            print(f"The new model is worse, or could not be judged, so {args.out} was not written.")
            print(f"It is kept as {result.model}.")
        return int(not result.check.passed)

    return exit_status(command)


if __name__ == "__main__":
    sys.exit(main())
