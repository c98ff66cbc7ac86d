# The thesis's network and source. It needs Cityscapes and a GPU.
description: Cityscapes
terms: research and evaluation only, as the training data's terms require
classes: cityscapes
data: {source: [cityscapes/train], held_out: [cityscapes/val], size: 480, crop: 256}
network: {name: deeplabv3plus, width: 256}
stages:
  source: {method: supervised, steps: 160000, batch_size: 12, learning_rate: 5e-4}
trainer: {workers: 8, checkpoint_every: 1000}
