"""Methods by the name that a recipe's stage gives them."""

from training.methods.distillation import Distillation
from training.methods.dropout_distillation import DropoutDistillation
from training.methods.frozen_head import FrozenHead
from training.methods.gamma_ssl import GammaSsl
from training.methods.masked_ssl import MaskedSsl
from training.methods.method import Method
from training.methods.oodcon import OodCon
from training.methods.self_training import SelfTraining

METHODS: dict[str, type[Method]] = {
    "supervised": Method,
    "frozen_head": FrozenHead,
    "distillation": Distillation,
    "gamma_ssl": GammaSsl,
    "self_training": SelfTraining,
    "oodcon": OodCon,
    "masked_ssl": MaskedSsl,
    "dropout_distillation": DropoutDistillation,
}
