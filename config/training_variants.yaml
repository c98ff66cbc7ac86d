# The recipes that the plans and studies vary. Each counts as the file training/NAME.yaml.

# These go on from protocol/start. Each step has a gradient for 8 crops: in this one all are of the
# source, and in the next ones 4 are of the target.
protocol/source:
  base: start.yaml
  stages:
    source: null
    adapt:
      method: distillation
      <<: &schedule
        steps: 400
        encoder_rate_scale: 0.4
        schedule: one_cycle
        max_class_weight: 2
        loss_stride: 2
      augment: {strong_colours: 1}

protocol/gamma_ssl:
  base: source.yaml
  stages:
    adapt: {method: gamma_ssl, batch_size: 4, target: [cityscapes/train]}

protocol/self_training:
  base: gamma_ssl.yaml
  stages:
    adapt: {method: self_training}

# As the authors' code runs it, after the pretraining with uniformity of §6.6.1.
protocol/authors:
  base: source.yaml
  network: {learnt_prototypes: false}
  stages:
    adapt: null
    spread:
      <<: &authors_on_the_target
        <<:
          - *schedule
          - &authors
            <<: &chapter_6
              temperature: 0.07
              zoom: [0.3333333333333333, 0.5]
              teacher_momentum: 0
              warm_up_steps: 0
            sharpening: 0.07
            augment: {strong_colours: 1, strong_student_colours: 1, strong_teacher_colours: 1}
        method: gamma_ssl
        batch_size: 4
        target: [cityscapes/train]
      steps: 100
      weights: &pretraining
        {uniformity: 1, consistency: 0, spread: 0, agreement: 0, prototype_supervised: 0, doubt: 0}
    consistency:
      <<: *authors_on_the_target
      steps: 300
      weights: &four_losses {<<: *pretraining, consistency: 1, spread: 1}

protocol/oodcon:
  base: source.yaml
  stages:
    adapt: {method: oodcon, steps: 120, target: [outliers], outlier_share: 0.25, sampled_pixels: 768}

# The shipped model, with every key but the sizes at its default.
protocol/shipped:
  base: start.yaml
  init: street
  data: {source: [{name: cityscapes, limit: 1000}], size: 192, crop: 128}
  network: {unknown_head: true}
  stages:
    source: null
    adapt: {method: distillation, steps: 120}

protocol/shipped_gamma_ssl:
  base: shipped.yaml
  stages:
    adapt: {method: gamma_ssl, batch_size: 4, target: [idd_lite/unlabelled]}

# A head on the frozen encoder, from which fine-tuning needs far fewer steps.
protocol/dino_head:
  base: dino_start.yaml
  data: {source: [{name: cityscapes, limit: 300}], scales: [1, 1]}
  network: {frozen: encoder}
  stages:
    source: {method: frozen_head, steps: 600, batch_size: 8, learning_rate: 2e-3}

protocol/dino_start:
  base: start.yaml
  data: {source: [cityscapes/train], size: 168, crop: 140}
  network: {name: dinov2, width: 64, learnt_prototypes: false}
  stages:
    source:
      {method: supervised, steps: 220, batch_size: 6, learning_rate: 5e-4, encoder_rate_scale: 0.03,
       augment: null}

protocol/dino_source:
  base: dino_start.yaml
  stages:
    source: {steps: 80, learning_rate: 3e-4}

protocol/masked_ssl:
  base: dino_source.yaml
  stages:
    source:
      {method: masked_ssl, batch_size: 3, target_batch_size: 2, restart: false, warm_up_steps: 10,
       target: [idd_lite/unlabelled, {name: kitti, weight: 5},
                {name: camvid, split: dusk_unlabelled, weight: 8}, {name: wide, weight: 0.5}]}

sampling/carla:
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
  stages:
    source: {method: distillation, steps: 180}
    adapt:
      <<: *schedule
      method: gamma_ssl
      steps: 80
      batch_size: 4
      learning_rate: 1e-3
      encoder_rate_scale: 0.1
      target: [cityscapes/train]
      warm_up_steps: 25
      teacher_momentum: 0
      augment: {strong_student_colours: 0}

sampling/quick:
  base: light/plain
  description: rendered clear-weather streets
  terms: ""
  data:
    source: [{name: rendered, split: train, frames: 12}]
    held_out: []
    size: 80
    crop: 64
    jitter: 0.5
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
      weights: {consistency: 0.1, spread: 0.3}

# DeepLabV3 on ResNet-101. The schedule is ours.
sampling/synscapes:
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
    source: {method: distillation, steps: 20000}
    adapt: {method: gamma_ssl, steps: 20000, learning_rate: 1e-4, target: [cityscapes/train]}

# Chapter 6 as its authors' code runs it.
thesis/gamma_ssl_authors:
  base: gamma_ssl.yaml
  network: {learnt_prototypes: false}
  stages:
    source: {<<: *authors, weights: *pretraining}
    adapt: {<<: *authors, weights: *four_losses}

# Chapter 6 as it is printed: the uniformity loss is a sum, and the head's view has a gradient.
thesis/gamma_ssl_as_published:
  base: gamma_ssl.yaml
  network: {learnt_prototypes: false}
  stages:
    source:
      <<: &printed
        <<: *chapter_6
        uniformity_form: sum
        detach_head_view: false
        augment: {strong_student_colours: 0}
      weights: *pretraining
    adapt: {<<: *printed, weights: *four_losses}
