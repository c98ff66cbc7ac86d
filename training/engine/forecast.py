"""How long a recipe will take on this machine, from a few timed passes."""

import time
from collections.abc import Callable

import torch

from training.data.catalogue import open_set
from training.engine.pseudo_labels import teacher_recipe
from training.networks.build import build_network
from training.networks.frames import device_for
from training.recipes.data_schema import SetSpec, TeacherSpec
from training.recipes.schema import Recipe

_AROUND_THE_NETWORK = 1.5  # drawing, augmenting, the losses and the optimiser
_TIMED_CROPS = 4


def _seconds(action: Callable[[], torch.Tensor]) -> float:
    float(action().detach().sum())  # which also waits for the device
    started = time.perf_counter()
    float(action().detach().sum())
    return time.perf_counter() - started


def _passes(recipe: Recipe) -> tuple[float, float]:
    """The seconds to train on one crop, and to label one frame."""
    device = device_for(recipe)
    network = build_network(recipe, download=False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    multiple, crop = network.backbone.multiple, recipe.data.crop
    side = round(recipe.data.size / multiple) * multiple
    frame = torch.zeros(1, 3, side, side + side // multiple // 2 * multiple, device=device)
    crops = torch.rand(_TIMED_CROPS, crop, crop, 3, device=device).permute(0, 3, 1, 2)
    mixed = torch.autocast(device.type, torch.bfloat16, recipe.trainer.precision != "32-true")

    def step() -> torch.Tensor:
        with mixed:
            loss = network.logits(crops).float().mean()
        loss.backward()
        return loss

    with torch.no_grad(), mixed:
        labelling = _seconds(lambda: network.eval().logits(frame))
    network.train()
    return _AROUND_THE_NETWORK * _seconds(step) / _TIMED_CROPS, labelling


def forecast(recipe: Recipe) -> dict[str, float]:
    """Seconds for the teacher, if there is one, and for each stage from its start."""

    def frames(specs: list[SetSpec]) -> int:
        return sum(len(open_set(spec, recipe).samples) for spec in specs)

    found = {}
    unlabelled = max((frames(s.pseudo_labelled) for s in recipe.stages.values()), default=0)
    if isinstance(recipe.teacher, TeacherSpec) and unlabelled:
        teacher = teacher_recipe(recipe, recipe.teacher)
        crop, frame = _passes(teacher)
        learning = crop * recipe.teacher.steps * teacher.last_stage.crops_a_step
        found["teacher"] = learning + frame * (2 * frames(teacher.data.source) + unlabelled)
    crop = _passes(recipe)[0] / (recipe.trainer.devices * recipe.trainer.num_nodes)
    return found | {name: crop * s.steps * s.crops_a_step for name, s in recipe.stages.items()}
