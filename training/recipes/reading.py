"""Reading recipes: shipped names, `base:` inheritance and command-line overrides."""

from collections.abc import Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from training.recipes.data_schema import SetSpec
from training.recipes.earlier_keys import with_present_keys
from training.recipes.schema import RECIPE_FORMAT_VERSION, Recipe
from training.recipes.stages import STAGES, BranchStage
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import read_yaml, shipped

Model = TypeVar("Model", bound=BaseModel)
_RECIPES = "config/training"


class ShippedBase(NamedTuple):
    """The shipped recipe that a command or a user's file starts from, merged with its own bases."""

    name: str
    content: dict[str, Any]


@cache
def _variants(folder: Path) -> dict[Path, dict[str, Any]]:
    file = folder.with_name(f"{folder.name}_variants.yaml")
    variants = read_yaml(file) if file.is_file() else {}
    return {(folder / f"{name}.yaml").resolve(): content for name, content in variants.items()}


def _find(name: str, beside: Path, folder: Path) -> tuple[Path, dict[str, Any]]:
    """Where the recipe is, and what it says. A variant counts as a file in the shipped folder."""
    for path in (beside / name, folder / f"{name}.yaml"):
        path = path.resolve()
        if path.is_file():
            return path, read_yaml(path)
        if path in _variants(folder):
            return path, dict(_variants(folder)[path])
    known = ", ".join(sorted(p.relative_to(folder).as_posix()[:-5] for p in folder.rglob("*.yaml")))
    raise InputError(f"no recipe '{name}': give a YAML file or one of {known}")


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge, anything else replaces, and null removes a key."""
    result = dict(base)
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            inherited = result.get(key)
            result[key] = merged(inherited if isinstance(inherited, dict) else {}, value)
        else:
            result[key] = value
    return result


def _layers(
    name: str, beside: Path, folder: Path, on_gpu: bool, children: tuple[Path, ...] = ()
) -> list[tuple[Path, dict[str, Any]]]:
    """What each file says, from the first base on."""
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
    inherited = _layers(str(base), path.parent, folder, on_gpu, (*children, path)) if base else []
    own = [content, with_gpu] if on_gpu else [content]
    return inherited + [(path, with_present_keys(section)) for section in own]


def shipped_base(name: str | Path, on_gpu: bool = False) -> ShippedBase | None:
    folder = shipped(_RECIPES).resolve()
    ours = [x for x in _layers(str(name), Path.cwd(), folder, on_gpu) if folder in x[0].parents]
    if not ours:
        return None
    title = ours[-1][0].relative_to(folder).with_suffix("").as_posix()
    return ShippedBase(title, reduce(merged, (content for _, content in ours), {}))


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
    return with_present_keys(nested)


def _ablation(name: str, content: dict[str, Any]) -> dict[str, Any]:
    """It changes every stage that is like the last, or the earlier would keep what it cuts."""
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
        if asked.get("target") == "source":
            source = content.get("data", {}).get("source")
            return {key: source for key in ("target", "pseudo_labelled") if stage.get(key)}
        return _own_keys(STAGES[stage["method"]], asked)

    alike = {method, "distillation"} if issubclass(STAGES[method], BranchStage) else {method}
    changed = {key: for_stage(s) for key, s in stages.items() if s.get("method") in alike}
    return changes | {"stages": changed}


def _own_keys(kind: Any, changes: dict[str, Any]) -> dict[str, Any]:
    fields = kind.model_fields
    return {
        key: _own_keys(fields[key].annotation, value) if isinstance(value, dict) else value
        for key, value in changes.items()
        if key in fields
    }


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
    return validated(Recipe, with_present_keys(content), origin)


def parse_set(text: str) -> SetSpec:
    """A set as a recipe would name it: `camvid/val`, or `{name: rendered, weather: fog}`."""
    content = {"classes": "street", "stages": {"none": {"method": "supervised", "steps": 1}}}
    return parse_recipe(content | _parse_override(f"data.source=[{text}]"), text).data.source[0]


def recipe_content(
    name: str | Path,
    overrides: Sequence[str],
    shipped_folder: str,
    on_gpu: bool = False,
    base: ShippedBase | None = None,
) -> dict[str, Any]:
    folder = shipped(shipped_folder).resolve()
    content = base.content if base else {}
    for path, layer in _layers(str(name), Path.cwd(), folder, on_gpu):
        if not (base and folder in path.parents):
            content = merged(content, layer)
    for text in overrides:
        content = merged(
            content, _ablation(text[1:], content) if text[:1] == "@" else _parse_override(text)
        )
    return content


def load_recipe(
    name: str | Path,
    overrides: Sequence[str] = (),
    on_gpu: bool = False,
    base: ShippedBase | None = None,
) -> Recipe:
    """`on_gpu` also applies each file's `with_gpu` section. `base` replaces the shipped files."""
    return parse_recipe(recipe_content(name, overrides, _RECIPES, on_gpu, base), str(name))
