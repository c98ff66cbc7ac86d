"""What γ-SSL and self-training share: a teacher's view of the target, and a student's."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from training.data.batches import Batch
from training.data.views import zoom
from training.methods.averaging import RunningMean
from training.methods.distillation import Distillation
from training.networks.segmentation import SegmentationNetwork, channels_first
from training.recipes.schema import Recipe
from training.recipes.stages import TeachingStage
from uncert_seg_ros.perception.classes import VOID_ID


class TargetTeaching(Distillation):
    stage: TeachingStage

    def __init__(self, network: SegmentationNetwork, recipe: Recipe, stage: TeachingStage) -> None:
        super().__init__(network, recipe, stage)
        self.slow_copy = RunningMean(network) if stage.has_slow_copy else None

    @property
    def teacher(self) -> SegmentationNetwork:
        return self.slow_copy.network if self.slow_copy else self.network

    def optimizer_step(self, *arguments: Any, **named: Any) -> None:
        super().optimizer_step(*arguments, **named)
        if self.slow_copy and (rate := 1 - self.stage.teacher_momentum):
            self.slow_copy.follow(rate)

    def mixed_rows(self, batch: Batch) -> int:
        """The first so many of the student's views have labelled pixels pasted in."""
        return min(int(self.stage.class_mix * len(batch["target"])), len(batch["source"]))

    def class_mixed(self, view: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """`view` under half of the classes of labelled crops, and those pixels' labels.

        This is the cross-domain mixing of DACS (Tranheden et al., 2021).
        """
        rows, pasted = self.mixed_rows(batch), torch.full_like(batch["target"][..., 0], VOID_ID)
        if not rows:
            return view, pasted
        labels = batch["labels"][:rows]
        chosen = torch.rand(rows, VOID_ID + 1, device=view.device) < 0.5
        chosen[:, self.network.classes :] = False
        covered = chosen.gather(1, labels.flatten(1).long()).view_as(labels)
        pasted[:rows] = labels.masked_fill(~covered, VOID_ID)
        view[:rows] = channels_first(batch["source"][:rows]).where(covered[:, None], view[:rows])
        return view, pasted

    def with_pasted(self, chances: Tensor, pasted: Tensor, boxes: Tensor) -> Tensor:
        """The teacher's N×K×H×W chances, but the true class wherever one was pasted."""
        if not self.stage.class_mix:
            return chances
        classes = self.network.classes
        known = functional.one_hot(self.at_loss_size(pasted).clamp_max(classes).long(), classes + 1)
        known = zoom(known.permute(0, 3, 1, 2), boxes, self.loss_size)
        return known[:, :classes] + known[:, classes:] * chances
