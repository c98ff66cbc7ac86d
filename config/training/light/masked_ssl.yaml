# So short a schedule cannot start again from the foundation weights.
base: street_data
description: daytime streets of CamVid and KITTI, and a few rendered clear-weather frames
data: {size: 252, crop: 168}
network: {name: dinov2, width: 64, frozen: stem}
stages:
  first: &first
    method: supervised
    steps: 500
    batch_size: 6
    learning_rate: 3e-3
    encoder_rate_scale: 0.01
    schedule: one_cycle
    max_class_weight: 3
    loss_stride: 2
    unless_init: true
  task:
    <<: *first
    method: masked_ssl
    steps: 150
    learning_rate: 1e-3
    unless_init: false
    target: [idd_lite/unlabelled, {name: camvid, split: dusk_unlabelled, weight: 6}]
    target_batch_size: 4
    restart: false
    warm_up_steps: 40
