# The start of docs/results.md: the shipped network with learnt prototypes, on Cityscapes alone.
format_version: 1
classes: street
data:
  source: [cityscapes/train]
  held_out: [{name: cityscapes, split: val, limit: 60}]
  size: 160
  crop: 128
  scales: [0.85, 1.3]
  class_centred_crops: 0.4
network: {name: mobile, width: 48, learnt_prototypes: true, frozen: stem}
trainer: {checkpoint_every: 250, log_every: 50}
stages:
  source:
    method: distillation
    steps: 3500
    batch_size: 8
    learning_rate: 2e-3
    encoder_rate_scale: 0.4
    schedule: one_cycle
    max_class_weight: 2
    loss_stride: 2
    temperature: 0.1
