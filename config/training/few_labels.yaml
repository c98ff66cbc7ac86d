# A base for your own images and classes: see docs/adapt.md.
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
network: {name: mobile, width: 48, learnt_prototypes: true, unknown_head: true, frozen: stem}
teacher: {size: 308, crop: 168, steps: 400}
stages:
  distil: &distil
    method: distillation
    steps: 1500
    batch_size: 2
    pseudo_labelled: *harvested
    pseudo_labelled_batch_size: 6
    learning_rate: 2e-3
    encoder_rate_scale: 0.1
    weight_decay: 0.02
    max_gradient_norm: 2
    schedule: one_cycle
    max_class_weight: 2.5
    overlap_weight: 0.5
    loss_stride: 2
    temperature: 0.1
    # Paint, shadows and pasted instances need your classes' names: see docs/training.md.
    augment:
      {corruptions: 0.25, large_outliers: 0.1, small_outliers: 0.15, blanks: 0.03, dense_fog: 0.02}
    weights: &weights {supervised: 1, prototype_supervised: 1, doubt: 1, spread: 0.3}
  adapt:
    <<: *distil
    method: gamma_ssl
    steps: 500
    target: *harvested
    target_batch_size: 3
    zoom: [0.6, 0.9]
    learning_rate: 5e-4
    detach_head_view: true
    warm_up_steps: 50
    weights: {<<: *weights, consistency: 1, agreement: 2, uniformity: 0}
with_gpu:
  data: {size: 288, crop: 224}
  network: {frozen: nothing}
  teacher: {encoder: facebook/dinov2-base, size: 448, crop: 280, steps: 1000}
  stages:
    distil: {steps: 3000, batch_size: 8, pseudo_labelled_batch_size: 16}
    adapt: {steps: 1000, batch_size: 8, pseudo_labelled_batch_size: 16, target_batch_size: 8}
  trainer: {precision: bf16-mixed, workers: 4, checkpoint_every: 500}
