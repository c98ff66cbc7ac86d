"""Opening a set by the name that a recipe gives it."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from training.data.folders import user_folder
from training.data.image_set import ImageSet
from training.data.public_sets import PUBLIC_SETS
from training.data.rendered import rendered_set
from training.recipes.data_schema import SetSpec
from training.recipes.schema import Recipe
from uncert_seg_ros.support.errors import InputError

_WITH_UNKNOWN_IDS = ("folder", "cityscapes", "synscapes")


def _root(spec: SetSpec, recipe: Recipe) -> Path:
    if spec.root:
        return spec.root.expanduser()
    shared = recipe.data.root or os.environ.get("UNCERT_SEG_DATA")
    if not shared:
        raise InputError(f"to find {spec.name}, set UNCERT_SEG_DATA or the recipe's data.root")
    return Path(shared).expanduser() / spec.name


def open_set(spec: SetSpec, recipe: Recipe) -> ImageSet:
    if spec.unknown_ids and spec.name not in _WITH_UNKNOWN_IDS:
        raise InputError(
            f"{spec.title} takes no unknown_ids: only {', '.join(_WITH_UNKNOWN_IDS)} do"
        )
    if spec.name == "folder":
        image_set = user_folder(spec, recipe)
    elif spec.name == "rendered":
        image_set = rendered_set(spec)
    elif spec.name in PUBLIC_SETS:
        image_set = PUBLIC_SETS[spec.name](spec, _root(spec, recipe))
    else:
        known = ", ".join(["folder", "rendered", *PUBLIC_SETS])
        raise InputError(f"unknown data set '{spec.name}': choose from {known}")
    samples = image_set.samples
    if not samples:
        raise InputError(f"{spec.images or spec.title} has no images")
    if spec.limit and spec.limit < len(samples):
        samples = [samples[i] for i in np.linspace(0, len(samples) - 1, spec.limit).astype(int)]
    return replace(image_set, samples=samples)
