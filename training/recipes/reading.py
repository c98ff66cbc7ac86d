"""Reading recipes: shipped names, `base:` inheritance and command-line overrides."""

from collections.abc import Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from training.recipes.data_schema import SetSpec
from training.recipes.migration import migrated, with_earlier_defaults, with_present_methods
from training.recipes.schema import RECIPE_FORMAT_VERSION, Recipe
from training.recipes.stages import STAGES, BranchStage
from uncert_seg_ros.support.errors import InputError
from uncert_seg_ros.support.files import read_yaml, shipped

Model = TypeVar("Model", bound=BaseModel)
_RECIPES = "config/training"
_FILE_KEYS = ("format_version", "base", "with_gpu")


class ShippedBase(NamedTuple):
    """The shipped recipe that a command or a user's file starts from, merged with its own bases."""

    name: str
    content: dict[str, Any]


class _Layer(NamedTuple):
    path: Path
    version: int
    content: dict[str, Any]


@cache
def _variants(folder: Path) -> dict[Path, dict[str, Any]]:
    file = folder.with_name(f"{folder.name}_variants.yaml")
    variants = read_yaml(file) if file.is_file() else {}
    return {(folder / f"{name}.yaml").resolve(): content for name, content in variants.items()}


def _find(
    name: str, beside: Path, folder: Path, kept: ShippedBase | None
) -> tuple[Path, dict[str, Any]]:
    """Where the recipe is, and what it says. A variant counts as a file in the shipped folder."""
    for path in (beside / name, folder / f"{name}.yaml"):
        path = path.resolve()
        if kept and path == folder / f"{kept.name}.yaml":
            return path, dict(kept.content)
        if path.is_file():
            return path, read_yaml(path)
        if path in _variants(folder):
            return path, dict(_variants(folder)[path])
    shipped_files = (*folder.rglob("*.yaml"), *_variants(folder))
    known = ", ".join(sorted(p.relative_to(folder).as_posix()[:-5] for p in shipped_files))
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


def _version(content: dict[str, Any], origin: object) -> int:
    version = content.get("format_version", 1)
    if version not in range(1, RECIPE_FORMAT_VERSION + 1):
        raise InputError(
            f"{origin} has format_version {version!r} and this release reads up to "
            f"{RECIPE_FORMAT_VERSION}: upgrade uncert_seg_ros"
        )
    return int(version)


def _layers(
    name: str,
    beside: Path,
    folder: Path,
    on_gpu: bool = False,
    kept: ShippedBase | None = None,
    children: tuple[Path, ...] = (),
) -> list[_Layer]:
    """What each file says, from the first base on."""
    path, content = _find(name, beside, folder, kept)
    if path in children:
        raise InputError(f"{path} is its own base")
    version = _version(content, path)
    base, with_gpu = content.get("base"), content.get("with_gpu", {})
    if not isinstance(with_gpu, dict):
        raise InputError(f"{path}: with_gpu must hold 'key: value' lines")
    inherited = (
        _layers(str(base), path.parent, folder, on_gpu, kept, (*children, path)) if base else []
    )
    sections = [content, with_gpu] if on_gpu else [content]
    return inherited + [
        _Layer(path, version, {k: x for k, x in section.items() if k not in _FILE_KEYS})
        for section in (map(migrated, sections) if version == 1 else sections)
    ]


def shipped_base(
    name: str | Path, on_gpu: bool = False, kept: ShippedBase | None = None
) -> ShippedBase | None:
    folder = shipped(_RECIPES).resolve()
    layers = _layers(str(name), Path.cwd(), folder, on_gpu, kept)
    if not (ours := [layer for layer in layers if folder in layer.path.parents]):
        return None
    title = ours[-1].path.relative_to(folder).with_suffix("").as_posix()
    return ShippedBase(title, reduce(merged, (layer.content for layer in ours), {}))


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


def overridden(content: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    for text in overrides:
        changes = _ablation(text[1:], content) if text[:1] == "@" else _parse_override(text)
        content = merged(content, changes)
    return content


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
    """A whole recipe, as a checkpoint or a model file of any release holds it."""
    content = migrated(content) if _version(content, origin) == 1 else content
    return validated(Recipe, content | {"format_version": RECIPE_FORMAT_VERSION}, origin)


def parse_set(text: str) -> SetSpec:
    """A set as a recipe would name it: `camvid/val`, or `{name: rendered, weather: fog}`."""
    content = {"classes": "street", "stages": {"none": {"method": "supervised", "steps": 1}}}
    return parse_recipe(content | _parse_override(f"data.source=[{text}]"), text).data.source[0]


def recipe_content(name: str | Path, shipped_folder: str) -> dict[str, Any]:
    """For plans and studies, whose files have a `base` as recipes do."""
    layers = _layers(str(name), Path.cwd(), shipped(shipped_folder).resolve())
    return reduce(merged, (layer.content for layer in layers), {})


def load_recipe(
    name: str | Path,
    overrides: Sequence[str] = (),
    on_gpu: bool = False,
    base: ShippedBase | None = None,
    earlier_defaults: bool = False,
) -> Recipe:
    """`on_gpu` also applies each file's `with_gpu` section. `base` replaces a shipped recipe."""
    content: dict[str, Any] = {}
    for layer in _layers(str(name), Path.cwd(), shipped(_RECIPES).resolve(), on_gpu, base):
        content = merged(content, layer.content)
        content = with_present_methods(content) if layer.version == 1 else content
    content = overridden(content, overrides)
    return validated(
        Recipe, with_earlier_defaults(content) if earlier_defaults else content, str(name)
    )
