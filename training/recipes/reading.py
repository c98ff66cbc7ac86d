"""Reading recipes: shipped names, `base:` inheritance and command-line overrides."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from training.recipes.schema import RECIPE_FORMAT_VERSION, Recipe, SetSpec
from uncert_seg_ros.errors import InputError
from uncert_seg_ros.files import read_yaml, shipped, staged

Model = TypeVar("Model", bound=BaseModel)


def _find(name: str, beside: Path, folder: Path) -> Path:
    for path in (beside / name, folder / f"{name}.yaml"):
        if path.is_file():
            return path.resolve()
    known = ", ".join(sorted(p.relative_to(folder).as_posix()[:-5] for p in folder.rglob("*.yaml")))
    raise InputError(f"no recipe '{name}': give a YAML file or one of {known}")


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge, anything else replaces, and null removes a key."""
    merged = dict(base)
    for key, value in changes.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            inherited = merged.get(key)
            merged[key] = _merge(inherited if isinstance(inherited, dict) else {}, value)
        else:
            merged[key] = value
    return merged


def _read_with_bases(path: Path, folder: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    if path in children:
        raise InputError(f"{path} is its own base")
    content = read_yaml(path)
    version = content.get("format_version", RECIPE_FORMAT_VERSION)
    if version != RECIPE_FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version!r} and this release reads "
            f"{RECIPE_FORMAT_VERSION}: upgrade uncert_seg_ros"
        )
    base = content.pop("base", None)
    inherited = (
        _read_with_bases(_find(str(base), path.parent, folder), folder, (*children, path))
        if base
        else {}
    )
    return _merge(inherited, content)


def _parse_override(text: str) -> dict[str, Any]:
    keys, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"override '{text}' must look like key.subkey=value")
    try:
        nested = YAML(typ="safe", pure=True).load(value)
    except YAMLError as error:
        raise InputError(f"the value of '{keys}' is not valid YAML: {error}") from error
    for key in reversed(keys.split(".")):
        nested = {key: nested}
    return dict(nested)


def _ablation(name: str, content: dict[str, Any]) -> dict[str, Any]:
    last, stage = list((content.get("stages") or {"": {}}).items())[-1]
    known = read_yaml(shipped("config/ablations.yaml")).get(stage.get("method"), {})
    if name not in known:
        raise InputError(
            f"the last stage has no ablation @{name}; it has: {', '.join(known) or 'none'}"
        )
    changes = dict(known[name])
    stage_changes = changes.pop("stage", {})
    if stage_changes.get("target") == "source":
        stage_changes["target"] = content.get("data", {}).get("source")
    return changes | {"stages": {last: stage_changes}}


def validated(kind: type[Model], content: dict[str, Any], origin: str) -> Model:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            keys = [str(key) for key in fault["loc"]]
            if keys[:1] == ["stages"]:
                del keys[2:3]  # pydantic inserts the method's name
            problem = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
            faults.append(f"{'.'.join(keys) or 'recipe'}: {problem}")
        raise InputError(f"{origin}: {'; '.join(faults)}") from error


def parse_recipe(content: dict[str, Any], origin: str) -> Recipe:
    return validated(Recipe, content, origin)


def parse_set(text: str) -> SetSpec:
    """A set as a recipe would name it: `camvid/val`, or `{name: rendered, weather: fog}`."""
    content = {"classes": "street", "stages": {"none": {"method": "supervised", "steps": 1}}}
    return parse_recipe(content | _parse_override(f"data.source=[{text}]"), text).data.source[0]


def recipe_content(
    name: str | Path, overrides: Sequence[str], shipped_folder: str
) -> dict[str, Any]:
    folder = shipped(shipped_folder)
    content = _read_with_bases(_find(str(name), Path.cwd(), folder), folder)
    for text in overrides:
        content = _merge(
            content, _ablation(text[1:], content) if text[:1] == "@" else _parse_override(text)
        )
    return content


def load_recipe(name: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    return parse_recipe(recipe_content(name, overrides, "config/training"), str(name))


def save_recipe(recipe: Recipe, path: Path) -> None:
    with staged(path) as draft:
        YAML().dump(recipe.model_dump(mode="json", exclude_none=True), draft)
