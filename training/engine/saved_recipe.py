"""The recipe that a run keeps in its folder, and going on with it after an upgrade."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from training.engine.checkpoints import load_checkpoint
from training.networks.frames import device_for
from training.recipes.reading import ShippedBase, load_recipe, shipped_base
from training.recipes.schema import Recipe
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import read_yaml, write_json, write_text

log = logging.getLogger(__name__)
BASE_FILE, BASE_FORMAT_VERSION = "shipped_base.json", 1
_RECIPE_FILES = ("recipe.yaml", "resolved_recipe.yaml")


def _signed(text: str) -> str:
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return (
        f"# Written by training.train, which never replaces it once it is edited: {digest}\n{text}"
    )


def _is_ours(path: Path) -> bool:
    text = path.read_bytes().decode(errors="replace")
    return text == _signed(text.partition("\n")[2])


def save_recipe(recipe: Recipe, base: ShippedBase | None, out: Path) -> None:
    """As recipe.yaml, or beside it if that is the user's own."""
    text = StringIO()
    YAML().dump(recipe.model_dump(mode="json", exclude_none=True), text)
    for path in (out / name for name in _RECIPE_FILES):
        if not path.exists() or _is_ours(path):
            write_text(path, _signed(text.getvalue()))
            break
    if base:
        write_json(out / BASE_FILE, {"format_version": BASE_FORMAT_VERSION, **base._asdict()})


def has_begun(out: Path) -> bool:
    return any(out.glob("*.ckpt")) or any(out.glob("teacher/*.ckpt"))


def _base_at_the_start(name: str, out: Path) -> ShippedBase | None:
    if (path := out / BASE_FILE).exists():
        record = json.loads(path.read_bytes())
        if record["format_version"] > BASE_FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer release: upgrade uncert_seg_ros")
        return ShippedBase(record["name"], record["content"])
    # The first two releases kept only the whole recipe.
    if (path := out / _RECIPE_FILES[0]).exists() and (today := shipped_base(name)):
        saved = read_yaml(path)
        if "base" not in saved:  # else it is the user's own
            return ShippedBase(today.name, saved)
    return None


def _loaded(
    name: str, overrides: Sequence[str], base: ShippedBase | None = None, earlier: bool = False
) -> tuple[Recipe, ShippedBase | None]:
    on_gpu = device_for(load_recipe(name, overrides, False, base, earlier)).type == "cuda"
    return load_recipe(name, overrides, on_gpu, base, earlier), shipped_base(name, on_gpu, base)


def _likeness(recipe: Recipe, stored: Recipe) -> int:
    stages = (stage == stored.stages.get(name) for name, stage in recipe.stages.items())
    return sum((recipe.network == stored.network, *stages))


def recipe_for_run(
    name: str, overrides: Sequence[str], out: Path
) -> tuple[Recipe, ShippedBase | None]:
    """The user's files and overrides, on the base and the defaults that the run began with."""
    if not has_begun(out):
        return _loaded(name, overrides)
    then = _base_at_the_start(name, out)
    recipe, base = _loaded(name, overrides, then)
    if path := next(out.glob("*.ckpt"), None):
        stored, earlier = load_checkpoint(path).recipe, _loaded(name, overrides, then, True)[0]
        recipe = max(recipe, earlier, key=lambda candidate: _likeness(candidate, stored))
    with suppress(InputError):  # today's may be gone, or may not take the same overrides
        if _loaded(name, overrides)[0] == recipe:
            return recipe, base
    log.warning(
        "'%s' has changed since the run in %s began, in its shipped base or its defaults, so the "
        "run keeps its saved recipe. To train today's, choose another --out",
        base.name if base else name,
        out,
    )
    return recipe, base
