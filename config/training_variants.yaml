# The recipes that the plans and studies vary. Each counts as the file training/NAME.yaml.

# DINOv2 fine-tuned on the source: step 2 of masked γ-SSL.
light/dino:
  base: dino_longer.yaml
  stages: {first: null, task: {steps: 500, learning_rate: 3e-3}}

# The same further steps as masked_ssl, on the source alone. A dino run as init saves `first`.
light/dino_longer:
  base: street_data
  description: daytime streets of CamVid and KITTI, and a few rendered clear-weather frames
  data: {size: 252, crop: 168}
  network: {name: dinov2, width: 64, frozen: stem}
  stages:
    first: &dino
      method: supervised
      steps: 500
      batch_size: 6
      learning_rate: 3e-3
      encoder_rate_scale: 0.01
      schedule: one_cycle
      max_class_weight: 3
      loss_stride: 2
      unless_init: true
    task: {<<: *dino, steps: 150, learning_rate: 1e-3, unless_init: false}

light/dropout:
  base: plain.yaml
  network: {dropout: 0.2}

# A dropout run as init saves `first`.
light/dropout_distilled:
  base: street_data
  description: daytime streets of CamVid and KITTI, and a few rendered clear-weather frames
  data: {size: 144, crop: 112}
  network: {name: pyramid, width: 64, blocks: [1, 1, 1], frozen: stem, dropout: 0.2}
  stages:
    first: &plain
      {method: supervised, steps: 1200, learning_rate: 2e-3, schedule: one_cycle,
       max_class_weight: 3, loss_stride: 2, unless_init: true}
    source:
      {<<: *plain, method: dropout_distillation, steps: 200, learning_rate: 3e-4, unless_init: false}

# Without the curriculum: both targets at once.
light/gamma_ssl_direct:
  base: gamma_ssl.yaml
  stages:
    near: null
    far:
      steps: 400
      target: [idd_lite/unlabelled, {name: camvid, split: dusk_unlabelled, weight: 6}]

# thesis/gamma_ssl's losses, on the light schedule.
light/gamma_ssl_published:
  base: gamma_ssl_direct.yaml
  stages:
    pretrain:
      target: [idd_lite/unlabelled, {name: camvid, split: dusk_unlabelled, weight: 6}]
      uniformity_form: log_mean
      weights: {uniformity: 1, spread: 0, prototype_supervised: 0}
    far:
      temperature: 0.07
      prototype_momentum: 0
      zoom: [0.333, 0.5]
      detach_head_view: false
      warm_up_steps: 0
      weights: {consistency: 1, uniformity: 1, spread: 1, prototype_supervised: 0}

light/kl_uniform:
  base: oodcon.yaml
  stages:
    source: {objective: kl_uniform}

light/spectral:
  base: plain.yaml
  network: {spectral_norm: true}

light/void_class:
  base: oodcon.yaml
  stages:
    source: {objective: void_class}

# With protocol/start as init. `doubt` makes the cosine as good a confidence as the softmax.
protocol/settled:
  base: start.yaml
  stages:
    source: {steps: 2200, batch_size: 16, learning_rate: 1.5e-3, weights: {doubt: 1}}

# The rest of protocol/ needs protocol/settled as init. Each step costs about 9 crops: this one's are
# all of the source, and the others' 4 of the source and two views of 4 of the target.
protocol/source:
  base: start.yaml
  data: {held_out: []}
  stages:
    source: null
    adapt: &further
      <<: &schedule
        steps: 240
        batch_size: 9
        learning_rate: 3e-4
        encoder_rate_scale: 0.4
        schedule: one_cycle
        max_class_weight: 2
        loss_stride: 2
      method: distillation
      temperature: 0.1
      weights: {doubt: 1}

protocol/self_training:
  base: source.yaml
  stages:
    adapt:
      <<: &on_the_targets
        batch_size: 4
        target: &targets
          - idd_lite/unlabelled
          - {name: kitti, split: train, weight: 5}
          - {name: camvid, split: dusk_unlabelled, weight: 8}
          - {name: wide, weight: 0.5}
        zoom: [0.6, 0.9]
        warm_up_steps: 25
      method: self_training

protocol/gamma_ssl:
  base: source.yaml
  stages:
    adapt: &gamma_ssl
      <<: [*on_the_targets, *further]
      method: gamma_ssl
      detach_head_view: true
      uniformity_form: log_mean
      prototype_momentum: 0.9
      weights: {consistency: 1, uniformity: 0, prototype_supervised: 1, doubt: 1}

# §6.6.2: the near targets first.
protocol/curriculum:
  base: gamma_ssl.yaml
  stages:
    adapt: {steps: 90, target: [kitti/train, {name: camvid, split: dusk_unlabelled, weight: 1.6}]}
    far: {<<: *gamma_ssl, steps: 150, warm_up_steps: 0}

# Chapter 6's losses, weights, views and class means.
protocol/as_published:
  base: source.yaml
  network: {learnt_prototypes: false}
  stages:
    adapt: {method: gamma_ssl, batch_size: 4, target: *targets, temperature: null, weights: null}

protocol/oodcon:
  base: source.yaml
  stages:
    adapt: {method: oodcon, target: [outliers], outlier_share: 0.25, sampled_pixels: 768, weights: null}

# A head on the frozen encoder, from which fine-tuning needs far fewer steps.
protocol/dino_head:
  base: dino_start.yaml
  data: {source: [{name: cityscapes, limit: 300}], scales: [1, 1]}
  network: {frozen: encoder}
  stages:
    source: {method: frozen_head, steps: 600, batch_size: 8, learning_rate: 2e-3}

protocol/dino_start:
  base: start.yaml
  data: {held_out: [], size: 168, crop: 140}
  network: {name: dinov2, width: 64, learnt_prototypes: false}
  stages:
    source:
      {method: supervised, steps: 220, batch_size: 6, learning_rate: 5e-4, encoder_rate_scale: 0.03,
       temperature: null}

protocol/dino_source:
  base: dino_start.yaml
  stages:
    source: {steps: 80, learning_rate: 3e-4}

protocol/masked_ssl:
  base: dino_source.yaml
  stages:
    source:
      {method: masked_ssl, batch_size: 3, target_batch_size: 2, target: *targets, restart: false,
       warm_up_steps: 10}

sampling/carla:
  format_version: 1
  description: the simulated streets of IDDA
  terms: research and evaluation only, as the training data's terms require
  classes: street
  data: {source: [carla], size: 160, crop: 128, scales: [0.85, 1.5], jitter: 0.5}
  network: {name: mobile, width: 48, frozen: stem}
  trainer: {checkpoint_every: 1000, log_every: 100}
  stages:
    source:
      {method: supervised, steps: 300, learning_rate: 4e-3, encoder_rate_scale: 0.1,
       schedule: one_cycle, max_class_weight: 2, loss_stride: 2}

sampling/carla_dropout:
  base: carla.yaml
  network: {dropout: 0.2}

# It costs as much as `carla`, and sees Cityscapes' training images without their labels.
sampling/carla_gamma_ssl:
  base: carla.yaml
  network: {learnt_prototypes: true}
  stages:
    source: {method: distillation, steps: 180, temperature: 0.1, weights: {doubt: 1}}
    adapt:
      <<: *gamma_ssl
      steps: 80
      learning_rate: 1e-3
      encoder_rate_scale: 0.1
      target: [cityscapes/train]
      weights: {consistency: 1, agreement: 2, uniformity: 0, prototype_supervised: 1, doubt: 1}

sampling/quick:
  base: rendered.yaml
  data:
    source: [{name: rendered, split: train, frames: 12}]
    held_out: []
    size: 80
    crop: 64
  network: {pretrained: false, frozen: nothing, width: 32}
  stages:
    source: {steps: 50, batch_size: 4, learning_rate: 5e-3}

sampling/quick_dropout:
  base: quick.yaml
  network: {dropout: 0.2}

sampling/quick_gamma_ssl:
  base: quick.yaml
  stages:
    source:
      method: gamma_ssl
      target: [{name: rendered, split: target, frames: 6, weather: dirt}]
      target_batch_size: 2
      temperature: 0.2
      warm_up_steps: 50
      weights: {consistency: 0.1, uniformity: 0, spread: 0.3, prototype_supervised: 1}

sampling/rendered:
  base: light/plain
  description: rendered clear-weather streets
  terms: ""
  data:
    source: [{name: rendered, split: train, frames: 120}]
    held_out: [{name: rendered, split: val, frames: 12}]
    jitter: 0.5
  stages:
    source: {steps: 200}

sampling/rendered_dropout:
  base: rendered.yaml
  network: {dropout: 0.2}

sampling/rendered_gamma_ssl:
  base: light/gamma_ssl_direct
  description: rendered clear-weather streets, with CamVid's images as the unlabelled target
  data:
    source: [{name: rendered, split: train, frames: 120}]
    held_out: [{name: rendered, split: val, frames: 12}]
    jitter: 0.5
  stages:
    pretrain: {steps: 130}
    far: {steps: 70, target: [camvid/train], warm_up_steps: 20}

# DeepLabV3 on ResNet-101. The schedule is ours.
sampling/synscapes:
  format_version: 1
  description: the synthetic streets of Synscapes
  classes: cityscapes
  data: {source: [synscapes/train], held_out: [synscapes/val], size: 1024, crop: 512}
  network: {name: deeplabv3, encoder: resnet101.a1_in1k, width: 256}
  stages:
    source: {method: supervised, steps: 40000, batch_size: 8, learning_rate: 1e-4, schedule: one_cycle}
  trainer: {workers: 8, checkpoint_every: 1000}

sampling/synscapes_dropout:
  base: synscapes.yaml
  network: {dropout: 0.5}

sampling/synscapes_gamma_ssl:
  base: synscapes.yaml
  stages:
    source: {method: gamma_ssl, steps: 20000, weights: {consistency: 0, spread: 0}}
    adapt: {method: gamma_ssl, steps: 20000, learning_rate: 1e-4, target: [cityscapes/train]}

# A short source-only run of the light network, for trying its shapes.
street_search:
  base: street_data
  data: {size: 224, crop: 160}
  network: {name: pyramid, width: 64, blocks: [1, 1, 1], frozen: stem}
  stages:
    source:
      method: supervised
      steps: 700
      learning_rate: 2e-3
      schedule: one_cycle
      max_class_weight: 3
      overlap_weight: 0.5
      loss_stride: 2

# The shipped network, on the source alone.
street_source_only:
  base: street
  teacher: null
  description: daytime streets of Cityscapes, CamVid and KITTI, and simulated and rendered ones
  network: {unknown_head: false}
  stages:
    distil: null
    adapt: null
    source:
      method: supervised
      steps: 8600
      learning_rate: 2e-3
      weight_decay: 0.05
      schedule: one_cycle
      max_class_weight: 3
      overlap_weight: 0.5
      loss_stride: 2

# Frozen DINOv2 under a small head, sized for a CPU.
street_teacher:
  base: street_data
  description: daytime streets of CamVid and KITTI, and a few rendered clear-weather frames
  data: {size: 322, crop: 210, scales: [0.85, 1.2]}
  network: {name: dinov2, width: 64, frozen: encoder, query_decoder: false}
  stages:
    task:
      method: supervised
      steps: 800
      batch_size: 6
      learning_rate: 5e-3
      schedule: one_cycle
      max_class_weight: 3
      overlap_weight: 0.3
      loss_stride: 2

# Chapter 6's own losses and weights, which are the defaults of a gamma_ssl stage.
thesis/gamma_ssl_as_published:
  base: gamma_ssl.yaml
  stages:
    source: &published {uniformity_form: null, weights: {uniformity: null, prototype_supervised: null}}
    adapt: *published

# §6.6.2: a near target, then a far one.
thesis/gamma_ssl_curriculum:
  base: gamma_ssl.yaml
  stages:
    source: {target: [kitti/testing]}
    adapt: {target: [kitti/testing]}
    far:
      method: gamma_ssl
      steps: 160000
      batch_size: 12
      target: [bdd100k/train]
      uniformity_form: log_mean
      weights: {uniformity: 0.03, prototype_supervised: 1}
