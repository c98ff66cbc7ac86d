"""Writes the part of reference.md that the code describes: `make reference`."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import Any, get_args
from unittest.mock import patch

from training.adaptation.recipe import AdaptationRecipe
from training.recipes import data_schema, schema, stages
from uncert_seg_ros.__main__ import main as uncert_seg
from uncert_seg_ros.driving.gate_settings import GateSettings
from uncert_seg_ros.pipeline.parameters import PARAMETER_FIELDS, Parameters
from uncert_seg_ros.replay.figures import FIGURES, PAIR_FIGURES

PAGE = Path(__file__).with_name("reference.md")
MARK = "<!-- `make reference` writes the rest. -->\n"
PARAMETER_GROUPS = {
    "node": "Cameras, outputs and incidents",
    "backend": "The back end",
    "monitor": "The ODD monitor",
    "clouds": "The camera's geometry",
    "free_space": "The ground",
    "driving": "The robot and its speed",
}
RECIPE_SECTIONS = {
    "At the top": schema.Recipe,
    "Each of `classes`": data_schema.ClassSpec,
    "`data`": data_schema.DataSpec,
    "Each set": data_schema.SetSpec,
    "`network`": data_schema.NetworkSpec,
    "`teacher`": data_schema.TeacherSpec,
    "`trainer`": schema.TrainerSpec,
    "Every stage": stages.StageSpec,
    "A stage's `augment`, as shares of its crops": data_schema.AugmentSpec,
    "Stages with a target": stages.TargetStage,
    "`distillation`, `self_training` and `gamma_ssl`": stages.BranchStage,
    "Their `weights`": stages.BranchWeights,
    "`self_training` and `gamma_ssl`": stages.TeachingStage,
    "`self_training`": stages.SelfTrainingStage,
    "More `weights` of `self_training`": stages.SelfTrainingWeights,
    "`gamma_ssl`": stages.GammaSslStage,
    "More `weights` of `gamma_ssl`": stages.GammaSslWeights,
    "`oodcon`": stages.OodConStage,
    "`masked_ssl`": stages.MaskedSslStage,
    "`dropout_distillation`": stages.DropoutDistillationStage,
    "The recipe of `training.adapt`": AdaptationRecipe,
}


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_shown, value))
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int) else ""


def _entry(name: str, meaning: str | None, *facts: str) -> str:
    brackets = "; ".join(filter(None, facts))
    return f"- `{name}`" + f" ({brackets})" * bool(brackets) + f": {meaning}" * bool(meaning)


def _choices(default: Any, choices: Any) -> str:
    """The default comes first."""
    others = [x for x in choices or () if x != default]
    return "/".join(filter(None, map(_shown, [default, *others])))


def parameters() -> Iterator[str]:
    yield "\n## Parameters\n\nBrackets hold the default, then any other choices."
    yield "`ros2 param set` changes those that are marked live."
    groups = {PARAMETER_GROUPS[name]: group for name, group in vars(Parameters()).items()}
    for title, group in (groups | {"The gate": GateSettings()}).items():
        yield f"\n### {title}\n"
        for spec in fields(group):
            about = spec.metadata
            value = _choices(spec.default, about["choices"])
            yield _entry(spec.name, about["description"], value, "live" * about["live"])
    yield "\nThe gate also reads the robot's size and braking."


def _parser(main: Callable[..., Any], *words: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser
    stopped = patch.object(parser, "parse_known_args", autospec=True, side_effect=SystemExit)
    with stopped as parse, suppress(SystemExit):
        main(words)
    return parse.call_args.args[0]


def _flags(parser: argparse.ArgumentParser) -> dict[str, str]:
    """Each flag with its entry. One that only sets a parameter has none."""
    return {
        (name := x.option_strings[-1]): ""
        if x.dest in PARAMETER_FIELDS and x.help == _described(x.dest)
        else _entry(name, x.help, _choices(None if x.nargs else x.default or None, x.choices))
        for x in parser._actions
        if x.option_strings and x.dest != "help"
    }


def _described(parameter: str) -> str:
    return PARAMETER_FIELDS[parameter].metadata["description"].replace("%", "%%")


def commands() -> Iterator[str]:
    names = _parser(uncert_seg)._actions[-1].choices  # only the one that is named gets its flags
    parsers = [_parser(uncert_seg, name)._actions[-1].choices[name] for name in names]
    for name in ("adapt", "train", "export", "evaluate", "table"):
        parsers.append(_parser(import_module(f"training.{name}").main))
    flags = [_flags(parser) for parser in parsers]
    uses = Counter(entry for own in flags for entry in own.values() if entry)
    yield "\n## Commands\n\n`--help` shows which of these shared flags a command takes.\n"
    yield from (entry for entry, count in uses.items() if count > 1)
    for parser, own in zip(parsers, flags, strict=True):
        purpose = str(parser.description).splitlines()[0].rstrip(".")
        yield f"\n### `{parser.prog}`\n\n{purpose[0].upper()}{purpose[1:]}."
        if "" in own.values():
            yield "It takes the robot's parameters as flags too, such as `--max-speed`."
        if entries := [entry for entry in own.values() if uses[entry] == 1]:
            yield "\n" + "\n".join(entries)


def figures() -> Iterator[str]:
    yield "\n## Figures\n\n`summary.json` holds these, and `--fail-on` takes them.\n"
    yield from (_entry(name, figure.title) for name, figure in FIGURES.items())
    yield "\n`compare` adds these, and `iou.CLASS` and `agreement.CLASS`.\n"
    yield from (_entry(name, figure.title) for name, figure in PAIR_FIGURES.items())


def recipe_keys() -> Iterator[str]:
    yield "\n## Recipe keys"
    for title, section in RECIPE_SECTIONS.items():
        yield f"\n### {title}\n"
        for name, key in section.model_fields.items():
            if name in section.__annotations__ and key.description:
                choices = [x for x in get_args(key.annotation) if isinstance(x, str)]
                yield _entry(name, key.description, _choices(key.default, choices))


def current() -> str:
    written = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    lines = [*parameters(), *commands(), *figures(), *recipe_keys()]
    return written + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(current(), encoding="utf-8")
