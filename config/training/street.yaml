# The shipped model: a mobile student that is taught its labels and its doubt, and ends with γ-SSL.
base: street_data
description: >-
  streets of CamVid (Cambridge) and KITTI (Karlsruhe) and a few rendered ones, and model-labelled
  streets of India, the USA and Singapore, by day and night and in bad weather
data:
  held_out: [camvid/val, kitti/val, idd_lite/val, {name: rendered, split: val, frames: 40}]
  calibration: [wide_val]
  size: 288
  crop: 224
  scales: [0.72, 1.25]
  class_centred_crops: 0.5
network: {name: mobile, width: 48, learnt_prototypes: true}
teacher: {steps: 1500}
stages:
  distil: &distil
    method: gamma_ssl
    steps: 12000
    batch_size: 3
    taught: &streets [idd_lite/unlabelled, wide, camvid/dusk_unlabelled]
    taught_batch_size: 5
    learning_rate: 2e-3
    encoder_rate_scale: 0.4
    weight_decay: 0.02
    max_gradient_norm: 2
    schedule: one_cycle
    max_class_weight: 2.5
    overlap_weight: 0.5
    loss_stride: 2
    temperature: 0.1
    exposure_weight: 1
    augment:
      hardships: 1
      rare_classes: [sign, pedestrian, cyclist]
      rare_share: 0.4
      outliers: [outliers]
      things: 0.25
      obstacles: 0.3
      ground: [road]
      blanks: 0.035
      strangers: 0.02
      turned: 0.02
    weights: &weights
      {supervised: 0.5, prototype_supervised: 1, doubt: 2, spread: 0.3, consistency: 0, uniformity: 0}
  adapt:
    <<: *distil
    steps: 400
    target: *streets
    target_batch_size: 3
    zoom: [0.5, 0.8]
    learning_rate: 1e-4
    detach_head_view: true
    warm_up_steps: 50
    weights: {<<: *weights, consistency: 0.1}
with_gpu:
  teacher: {encoder: facebook/dinov2-large, fine_tune: true, size: 448, crop: 392, steps: 3000}
  stages:
    distil: {steps: 30000, batch_size: 12, taught_batch_size: 36, learning_rate: 3e-3}
    adapt: {steps: 1000, batch_size: 12, taught_batch_size: 36, target_batch_size: 12}
  trainer: {precision: bf16-mixed, workers: 8, checkpoint_every: 1000}
