# A curriculum (§6.6.2): the source, a near target, and then a far one.
base: plain.yaml
stages:
  source: null
  pretrain: &pretrain
    method: gamma_ssl
    steps: 800
    learning_rate: 2e-3
    schedule: one_cycle
    max_class_weight: 3
    loss_stride: 2
    weights: {consistency: 0}
  near: &adapt
    <<: *pretrain
    steps: 100
    target: [camvid/dusk_unlabelled]
    learning_rate: 5e-4
    warm_up_steps: 50
    weights: {consistency: 1}
  far:
    <<: *adapt
    steps: 300
    target: [idd_lite/unlabelled]
