"""The recipe that a run keeps in its folder, and going on with it after an upgrade."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from training.networks.frames import device_for
from training.recipes.earlier_keys import with_present_keys
from training.recipes.reading import ShippedBase, load_recipe, shipped_base
from training.recipes.schema import Recipe
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import read_yaml, write_json, write_text

log = logging.getLogger(__name__)
BASE_FILE, BASE_FORMAT_VERSION = "shipped_base.json", 1
_RECIPE_FILES = ("recipe.yaml", "resolved_recipe.yaml")
# Runs of the first two releases have no BASE_FILE. These recipes have changed since either.
_CHANGED_RECIPES = (
    *("street", "street_source_only", "few_labels", "thesis/gamma_ssl"),
    *("thesis/gamma_ssl_curriculum", "light/gamma_ssl_published", "light/masked_ssl"),
    *("light/dino_longer", "light/dropout_distilled"),
)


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
        return ShippedBase(name, record["content"]) if record["name"] == name else None
    if name in _CHANGED_RECIPES and (path := out / _RECIPE_FILES[0]).exists():
        saved = read_yaml(path)
        if "base" not in saved:  # else it is the user's own
            return ShippedBase(name, with_present_keys(saved))
    return None


def _loaded(
    name: str, overrides: Sequence[str], base: ShippedBase | None = None
) -> tuple[Recipe, ShippedBase | None]:
    on_gpu = device_for(load_recipe(name, overrides, base=base)).type == "cuda"
    return load_recipe(name, overrides, on_gpu, base), base or shipped_base(name, on_gpu)


def recipe_for_run(
    name: str, overrides: Sequence[str], out: Path
) -> tuple[Recipe, ShippedBase | None]:
    """The user's files and overrides, on the shipped recipe as it was when the run began."""
    today = shipped_base(name)
    then = _base_at_the_start(today.name, out) if today and has_begun(out) else None
    if then is None:
        return _loaded(name, overrides)
    recipe = _loaded(name, overrides, then)[0]
    with suppress(InputError):  # today's may not take the same overrides
        if _loaded(name, overrides)[0] == recipe:
            return recipe, then
    log.warning(
        "the shipped recipe '%s' has changed since the run in %s began, so the run keeps its saved "
        "recipe. To train today's, choose another --out",
        then.name,
        out,
    )
    return recipe, then
