"""`uncert-seg engine`: build the TensorRT engine ahead of time."""

import argparse
import dataclasses
from argparse import Namespace

from uncert_seg_ros.commands import arguments
from uncert_seg_ros.perception.backends.choice import open_backend
from uncert_seg_ros.pipeline.parameters import Parameters


def add_model_and_size(parser: argparse.ArgumentParser) -> None:
    arguments.model_options(parser)
    parser.add_argument(
        "--size", type=arguments.frame_size, default=(720, 1280), help="the camera's: 1280x720"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_and_size(parser)
    parser.add_argument(
        "--cameras",
        type=arguments.between(int, 1, 64),
        default=1,
        help="how many share the model under one_process; the engine takes them as one batch",
    )


def run(args: Namespace) -> None:
    parameters = Parameters.of(arguments.given_parameters(args))
    settings = dataclasses.replace(parameters.backend, backend=args.backend or "tensorrt")
    backend = open_backend(
        parameters.node.read_model(), settings, args.size, batch_size=args.cameras
    )
    print(f"{backend.name} is ready for {args.size[1]}x{args.size[0]}")
