# The quick start: γ-SSL on the rendered drive. It needs no data and no download.
description: rendered clear-weather streets, with rendered fog and night as the target
classes: street
data:
  source: [{name: rendered, split: train, frames: 80}]
  held_out: [{name: rendered, split: val, frames: 30}]
  size: 128
  crop: 96
  class_centred_crops: 0.4
network: {name: pyramid, pretrained: false, width: 32, blocks: [1, 1, 1]}
stages:
  pretrain: &pretrain
    method: gamma_ssl
    steps: 400
    learning_rate: 4e-3
    schedule: one_cycle
    max_class_weight: 3
    loss_stride: 2
    weights: {consistency: 0}
  adapt:
    <<: *pretrain
    steps: 100
    target:
      - {name: rendered, split: target, frames: 20, weather: fog}
      - {name: rendered, split: target, frames: 20, weather: night}
    target_batch_size: 4
    learning_rate: 5e-4
    warm_up_steps: 30
    weights: {consistency: 1}
