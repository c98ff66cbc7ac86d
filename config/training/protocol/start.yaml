# The start of the comparison of methods: the shipped network, on one source alone.
classes: street
data:
  source: [carla]
  size: 128
  crop: 96
  scales: [0.85, 1.3]
  class_centred_crops: 0.4
network: {name: mobile, width: 48, frozen: stem}
trainer: {log_every: 50}
stages:
  source:
    method: distillation
    steps: 1500
    learning_rate: 2e-3
    encoder_rate_scale: 0.4
    schedule: one_cycle
    max_class_weight: 2
    loss_stride: 2
    augment: {strong_colours: 1}
