"""Methods by the name that a recipe's stage gives them."""

from training.methods.dropout_distillation import DropoutDistillation
from training.methods.frozen_head import FrozenHead
from training.methods.gamma_ssl import GammaSsl
from training.methods.masked_ssl import MaskedSsl
from training.methods.method import Method
from training.methods.oodcon import OodCon

METHODS: dict[str, type[Method]] = {
    "supervised": Method,
    "frozen_head": FrozenHead,
    "gamma_ssl": GammaSsl,
    "oodcon": OodCon,
    "masked_ssl": MaskedSsl,
    "dropout_distillation": DropoutDistillation,
}
