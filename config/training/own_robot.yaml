# A base for your own images and classes: see docs/adapt.md.
base: rendered
description: null
classes: null
data:
  source: [{name: folder, images: labelled/images, masks: labelled/masks, val_share: 0.2}]
  held_out:
    - {name: folder, images: labelled/images, masks: labelled/masks, val_share: 0.2, split: val}
  size: 176
  crop: 128
network: {pretrained: true, width: 64, blocks: null, frozen: stem}
stages:
  pretrain: {steps: 2000, learning_rate: 2e-3, overlap_weight: 0.5}
  adapt:
    steps: 400
    learning_rate: 2e-4
    overlap_weight: 0.5
    target: [{name: folder, images: harvested/images}]
