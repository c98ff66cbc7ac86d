# A base for your own images and classes: see docs/your_own_robot.md.
format_version: 1
data:
  source: [{name: folder, images: labelled/images, masks: labelled/masks, val_share: 0.2}]
  held_out:
    - {name: folder, images: labelled/images, masks: labelled/masks, val_share: 0.2, split: val}
  calibration: &harvested [{name: folder, images: harvested/images}]
  size: 256
  crop: 192
  scales: [0.6, 1.25]
  class_centred_crops: 0.5
network: {name: mobile, width: 48, learnt_prototypes: true, frozen: stem}
teacher: {size: 308, crop: 168, steps: 400}
stages:
  distil: &distil
    method: gamma_ssl
    steps: 2000
    batch_size: 2
    taught: *harvested
    taught_batch_size: 6
    learning_rate: 2e-3
    encoder_rate_scale: 0.1
    weight_decay: 0.02
    max_gradient_norm: 2
    schedule: one_cycle
    max_class_weight: 2.5
    overlap_weight: 0.5
    loss_stride: 2
    temperature: 0.1
    augment: {hardships: 0.25, things: 0.1, obstacles: 0.1, blanks: 0.03}
    weights: &weights
      {supervised: 1, prototype_supervised: 1, doubt: 1, spread: 0.3, consistency: 0, uniformity: 0}
  adapt:
    <<: *distil
    steps: 60
    target: *harvested
    target_batch_size: 3
    zoom: [0.5, 0.8]
    learning_rate: 1e-4
    detach_head_view: true
    warm_up_steps: 20
    weights: {<<: *weights, consistency: 0.1}
with_gpu:
  data: {size: 288, crop: 224}
  network: {frozen: nothing}
  teacher: {encoder: facebook/dinov2-base, size: 448, crop: 280, steps: 1000}
  stages:
    distil: {steps: 4000, batch_size: 8, taught_batch_size: 16}
    adapt: {steps: 300, batch_size: 8, taught_batch_size: 16, target_batch_size: 8}
  trainer: {precision: bf16-mixed, workers: 4, checkpoint_every: 500}
