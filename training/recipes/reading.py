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


def _find(name: str, beside: Path, folder: Path) -> tuple[Path, dict[str, Any]]:
    """Where the recipe is, and what it says. A variant counts as a file in the shipped folder."""
    variants = folder.with_name(f"{folder.name}_variants.yaml")
    known_variants = read_yaml(variants) if variants.is_file() else {}
    for path in (beside / name, folder / f"{name}.yaml"):
        path = path.resolve()
        if path.is_file():
            return path, read_yaml(path)
        for variant, content in known_variants.items():
            if path == (folder / f"{variant}.yaml").resolve():
                return path, content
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


def _read_with_bases(
    name: str, beside: Path, folder: Path, on_gpu: bool, children: tuple[Path, ...] = ()
) -> dict[str, Any]:
    path, content = _find(name, beside, folder)
    if path in children:
        raise InputError(f"{path} is its own base")
    version = content.get("format_version", RECIPE_FORMAT_VERSION)
    if version != RECIPE_FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version!r} and this release reads "
            f"{RECIPE_FORMAT_VERSION}: upgrade uncert_seg_ros"
        )
    base, with_gpu = content.pop("base", None), content.pop("with_gpu", {})
    if not isinstance(with_gpu, dict):
        raise InputError(f"{path}: with_gpu must hold 'key: value' lines")
    inherited = (
        _read_with_bases(str(base), path.parent, folder, on_gpu, (*children, path)) if base else {}
    )
    return _merge(_merge(inherited, content), with_gpu if on_gpu else {})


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
    """It changes every stage of the last one's method, or the earlier would keep what it cuts."""
    stages = content.get("stages") or {"": {}}
    method = list(stages.values())[-1].get("method")
    known = read_yaml(shipped("config/ablations.yaml")).get(method, {})
    if name not in known:
        raise InputError(
            f"the last stage has no ablation @{name}; it has: {', '.join(known) or 'none'}"
        )
    changes = dict(known[name])
    asked = changes.pop("stage", {})

    def for_stage(stage: dict[str, Any]) -> dict[str, Any]:
        if asked.get("target") != "source":
            return asked
        source = content.get("data", {}).get("source")
        return {key: source for key in ("target", "taught") if stage.get(key)}

    alike = {key: for_stage(s) for key, s in stages.items() if s.get("method") == method}
    return changes | {"stages": alike}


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
    name: str | Path, overrides: Sequence[str], shipped_folder: str, on_gpu: bool = False
) -> dict[str, Any]:
    content = _read_with_bases(str(name), Path.cwd(), shipped(shipped_folder), on_gpu)
    for text in overrides:
        content = _merge(
            content, _ablation(text[1:], content) if text[:1] == "@" else _parse_override(text)
        )
    return content


def load_recipe(name: str | Path, overrides: Sequence[str] = (), on_gpu: bool = False) -> Recipe:
    """`on_gpu` also applies each file's `with_gpu` section."""
    return parse_recipe(recipe_content(name, overrides, "config/training", on_gpu), str(name))


def save_recipe(recipe: Recipe, path: Path) -> None:
    with staged(path) as draft:
        YAML().dump(recipe.model_dump(mode="json", exclude_none=True), draft)
