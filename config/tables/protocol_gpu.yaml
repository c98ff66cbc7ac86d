# `protocol` at thousands of steps. It has never run on a GPU.
base: protocol
parts:
  large_shift:
    starts:
      rendered: {overrides: ["stages.source={steps: 1000, batch_size: 32}"]}
    overrides:
      - "data.source=[{name: rendered, frames: 300}]"
      - "data={size: 160, crop: 128, held_out: [{name: cityscapes, split: val, limit: 60}]}"
      - "trainer={validate_every: 250, checkpoint_every: 500}"
    test_on:
      val: [cityscapes/val]
      Cityscapes: [cityscapes/test]
    runs:
      source: {overrides: ["stages.adapt={steps: 2000, batch_size: 16}"]}
      gamma_ssl: {overrides: [&long "stages.adapt={steps: 2000, batch_size: 8}"]}
      self_training: {overrides: [*long, stages.adapt.class_mix=0.5], seeds: null}
      batch_norm: {overrides: [*long, "@batch_norm_only"]}
      own_teacher: {overrides: [*long, "@own_teacher"]}
      averaged_teacher: {overrides: [*long, "@averaged_teacher"]}
      class_mix: {overrides: [*long, "@class_mix"]}
      authors:
        overrides: ["stages={spread: {steps: 500, batch_size: 8}, consistency: {steps: 1500, batch_size: 8}}"]
        seeds: null
  large_shift_longer: null
  small_shift:
    runs:
      source: {overrides: ["stages.adapt={steps: 2000, batch_size: 16}"]}
      gamma_ssl: {overrides: [*long]}
