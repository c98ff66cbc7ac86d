"""Chapter 7's network: a DINO vision transformer, an upsampling neck and a query decoder."""

from typing import Any

from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, Dinov2Config

from training.networks.backbone import Backbone, Encoded, LinearHead, conv_block, double
from training.networks.query_decoder import QueryDecoder
from training.recipes.data_schema import NetworkSpec

DINOV2_SMALL = "facebook/dinov2-small"


def transformer(spec: NetworkSpec) -> Any:
    if spec.pretrained:
        return AutoModel.from_pretrained(spec.encoder or DINOV2_SMALL)
    if spec.encoder:
        return AutoModel.from_config(AutoConfig.from_pretrained(spec.encoder))
    # Spelt out, so that a checkpoint opens offline.
    small = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
    return AutoModel.from_config(small)


class Dino(Backbone):
    encoder: Any

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.encoder, width = transformer(spec), spec.width
        config = self.encoder.config
        self.multiple, self.has_queries = config.patch_size, spec.query_decoder
        self.tapped = [-(-config.num_hidden_layers * third // 3) for third in (1, 2, 3)]
        self.laterals = nn.ModuleList(conv_block(config.hidden_size, width, 1) for _ in self.tapped)
        self.dropout = nn.Dropout2d(spec.dropout)
        self.neck = nn.ModuleList(conv_block(width, width) for _ in range(3))

    def stem(self) -> list[nn.Module]:
        return [self.encoder.embeddings]

    def make_head(self, width: int, classes: int) -> nn.Module:
        return QueryDecoder(width, classes) if self.has_queries else LinearHead(width, classes)

    def masked(self, images: Tensor, kept_patches: Tensor) -> Encoded:
        kept = kept_patches.flatten(1)[..., None]
        with self.encoder.get_input_embeddings().register_forward_hook(lambda *x: x[2] * kept):
            return self(images)

    def forward(self, images: Tensor) -> Encoded:
        return self.decode(self.tokens(images))

    def tokens(self, images: Tensor) -> list[Tensor]:
        outputs = self.encoder(images, output_hidden_states=True, interpolate_pos_encoding=True)
        rows, columns = (side // self.multiple for side in images.shape[2:])
        return [
            self.encoder.layernorm(outputs.hidden_states[layer][:, 1:])
            .reshape(-1, rows, columns, self.encoder.config.hidden_size)
            .permute(0, 3, 1, 2)
            for layer in self.tapped
        ]

    def decode(self, levels: list[Tensor]) -> Encoded:
        early, middle, late = (
            f(self.dropout(x)) for f, x in zip(self.laterals, levels, strict=True)
        )
        coarse = self.neck[0](early + middle + late)
        finer = self.neck[1](double(coarse + early))
        return Encoded(self.neck[2](double(finer)), levels[-1:], [coarse, finer])
