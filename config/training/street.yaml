# A model of the shipped kind: a mobile student of a DINOv2 teacher, which ends with γ-SSL.
base: street_data
description: >-
  streets of Cityscapes, CamVid (Cambridge) and KITTI (Karlsruhe), simulated and rendered ones, and
  model-labelled streets of India, the USA and Singapore, by day, at night, in bad weather and on foot
data:
  source:
    - {name: cityscapes, unknown_ids: [5]}  # "dynamic": bins, prams, bags and animals
    - {name: camvid, weight: 3}
    - {name: kitti, weight: 2.5}
    - {name: carla, weight: 0.25}
    - {name: rendered, frames: 280, near_people: 0.25, from_pavement: 0.2, weight: 0.65}
  held_out:
    - {name: cityscapes, split: val, limit: 120}
    - camvid/val
    - kitti/val
    - idd_lite/val
    - {name: rendered, split: val, frames: 40}
  calibration: [wide_val, {name: drive, split: first, limit: 60}]
  size: 288
  crop: 224
  scales: [0.8, 1.35]
  class_centred_crops: 0.5
network: {name: mobile, width: 48, unknown_head: true, frozen: stem}
teacher:
  size: 308
  steps: 1500
  source:  # a head on frozen features needs few frames
    - {name: cityscapes, limit: 500, weight: 2, unknown_ids: [5]}
    - {name: camvid, limit: 150, weight: 2}
    - {name: kitti, limit: 80, weight: 2}
    - {name: carla, limit: 40}
stages:
  distil: &distil
    method: distillation
    steps: 12000
    batch_size: 4
    pseudo_labelled:
      - {name: idd_lite, split: unlabelled, weight: 1.6}
      - {name: wide, limit: 900, weight: 1.2}
      - {name: camvid, split: dusk_unlabelled, weight: 3}
      - {name: on_foot, limit: 450, trusted: [road, sidewalk], weight: 4}
      - {name: outliers, unknown_subject: true, trusted: [vegetation, sky], weight: 1.4}
    pseudo_labelled_batch_size: 4
    learning_rate: 2e-3
    encoder_rate_scale: 0.4
    weight_decay: 0.02
    max_gradient_norm: 2
    schedule: one_cycle
    max_class_weight: 2.5
    overlap_weight: 0.7
    loss_stride: 2
    exposure_weight: 1
    augment:
      <<: &things_on_the_ground
        ground: [road, sidewalk]
        paint: 0.2
        tar: 0.12
        manhole_covers: 0.12
        shadows: 0.1
        dappled_shade: 0.08
        instances: 0.3
        near_instances: 0.07
        instance_classes: [pedestrian, cyclist]
        instance_sets: {pedestrian: [people]}
        outliers: [outliers]
        large_outliers: 0.2
        small_outliers: 0.4
      strong_colours: 0.12
      corruptions: 0.8
      dense_fog: 0.03
      sidesteps: 0.08
      rare_classes: [sign, pedestrian, cyclist]
      rare_share: 0.1
      blanks: 0.03
      whole_image_outliers: 0.025
      turned: 0.015
    weights: {supervised: 0.5, doubt: 2, spread: 0.3}
  adapt:
    <<: *distil
    method: gamma_ssl
    steps: 4000
    target: [idd_lite/unlabelled, {name: wide, weight: 0.5}, {name: camvid, split: dusk_unlabelled, weight: 3}]
    target_batch_size: 2
    learning_rate: 5e-4
with_gpu:
  data: {crop: 256, scales: [0.88, 1.4]}
  network: {frozen: nothing}
  teacher:
    source: []
    fine_tune: true
    width: 128
    size: 392
    crop: 336
    steps: 900
    batch_size: 48
    augment: {<<: *things_on_the_ground, strong_colours: 0.3, corruptions: 0.8}
  stages:
    distil: {steps: 4500, batch_size: 72, pseudo_labelled_batch_size: 56, learning_rate: 3e-3}
    adapt: {steps: 600, batch_size: 72, pseudo_labelled_batch_size: 56, target_batch_size: 16, learning_rate: 4e-4}
  trainer: {precision: bf16-mixed, workers: 8, checkpoint_every: 1000, log_every: 50}
