"""Recipes that train in a moment."""

from training.recipes.reading import load_recipe

DATA = (
    "data={source: [{name: rendered, split: train, frames: 12}], "
    "held_out: [{name: rendered, split: val, frames: 12}], size: 80, crop: 64}"
)
FOG = "[{name: rendered, split: target, frames: 6, weather: fog}]"
NIGHT = "[{name: rendered, split: target, frames: 6, weather: night}]"
CLASS_MEANS = "network.learnt_prototypes=false"
# For a test that follows one network's two plain views.
PLAIN_VIEWS = "teacher_momentum: 0, augment: {strong_student_colours: 0}"


def overrides(method, steps=3, options=""):
    target = f"target: {FOG}, " * (
        method not in ("supervised", "distillation", "dropout_distillation")
    )
    stage = f"method: {method}, steps: {steps}, batch_size: 4, learning_rate: 5e-3, {target}"
    return [DATA, f"stages={{pretrain: null, adapt: null, only: {{{stage}{options}}}}}"]


def recipe(method, *more, steps=3, options=""):
    return load_recipe("rendered", [*overrides(method, steps, options), *more])


def transformer(folder):
    return f"network={{name: dinov2, encoder: '{folder}', blocks: null}}"
