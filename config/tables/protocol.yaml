# The methods and their controls, sized for a CPU. protocol_gpu is far longer.
format_version: 1
seeds: [0, 1, 2]
tune_on: [{name: idd_lite, split: val, limit: 12}]
parts:
  large_shift: &large
    starts:
      rendered: {recipe: protocol/start, overrides: [stages.source.steps=400]}
    init: rendered
    overrides:
      - "data.source=[{name: rendered, frames: 100}]"
      - "data.held_out=[{name: cityscapes, split: val, limit: 24}]"
      - trainer.validate_every=100
    target: [{name: cityscapes, limit: 1000}]
    test_on:
      val: [{name: cityscapes, split: val, limit: 40}]
      Cityscapes: [{name: cityscapes, split: test, limit: 60}]
    runs:
      source: {recipe: protocol/source}
      gamma_ssl: {recipe: protocol/gamma_ssl}
      self_training: {recipe: protocol/self_training, overrides: [stages.adapt.class_mix=0.5], seeds: 1}
      batch_norm: {recipe: protocol/self_training, overrides: ["@batch_norm_only"], seeds: 1}
      own_teacher: {recipe: protocol/gamma_ssl, overrides: ["@own_teacher"], seeds: 1}
      averaged_teacher: {recipe: protocol/gamma_ssl, overrides: ["@averaged_teacher"], seeds: 1}
      class_mix: {recipe: protocol/gamma_ssl, overrides: ["@class_mix"], seeds: 1}
      authors: {recipe: protocol/authors, seeds: 1}
    rows:
      More source: {runs: [source], also: [softmax], plot: true}
      Batch norm only: {runs: [batch_norm], also: [softmax], plot: true}
      Self-training: {runs: [self_training], also: [softmax], plot: true}
      γ-SSL:
        {runs: [gamma_ssl], also: [softmax, cosine_softmax], against: &source [More source], plot: true}
      γ-SSL, its own teacher: {runs: [own_teacher], against: *source, plot: true}
      γ-SSL, an averaged teacher: {runs: [averaged_teacher], against: *source, plot: true}
      γ-SSL, class mix: {runs: [class_mix], against: *source}
      γ-SSL, the authors' form: {runs: [authors], also: [cosine_softmax], against: *source, plot: true}
  large_shift_longer:
    <<: *large
    runs:
      source: {recipe: protocol/source, overrides: &long [stages.adapt.steps=2000, trainer.validate_every=250]}
      gamma_ssl: {recipe: protocol/gamma_ssl, overrides: *long}
      averaged_teacher:
        recipe: protocol/gamma_ssl
        overrides: [stages.adapt.steps=2000, trainer.validate_every=250, "@averaged_teacher"]
        seeds: 1
    rows:
      More source: {runs: [source], also: [softmax], plot: true}
      γ-SSL: {runs: [gamma_ssl], also: [cosine_softmax], against: *source, plot: true}
      γ-SSL, an averaged teacher: {runs: [averaged_teacher], against: *source, plot: true}
  small_shift:
    overrides: ["data.held_out=[{name: idd_lite, split: val, limit: 16}]", trainer.validate_every=40]
    target:
      - {name: idd_lite, split: unlabelled, limit: 300}
      - {name: kitti, weight: 1.4}
      - {name: camvid, split: dusk_unlabelled, weight: 2.2}
      - {name: wide, limit: 300}
    test_on:
      India: [{name: idd_lite, split: test, limit: 50}]
      KITTI: [kitti/test]
      Dusk: [{name: camvid, split: dusk_test, limit: 20}]
      BDD: [bdd/test]
    runs:
      source: {recipe: protocol/shipped}
      gamma_ssl: {recipe: protocol/shipped_gamma_ssl}
    rows:
      More source: {runs: [source], plot: true}
      γ-SSL: {runs: [gamma_ssl], against: *source, plot: true}
  outliers:
    seeds: [0]
    starts:
      carla: {recipe: protocol/start}
    init: carla
    overrides: ["data.held_out=[{name: idd_lite, split: val, limit: 8}]"]
    test_on:
      India val: [{name: idd_lite, split: val, limit: 30}]
    anomalies:
      RoadAnomaly21 val: anomaly/road_anomaly21
      RoadObstacle21: anomaly/road_obstacle21
    runs:
      cold: {recipe: protocol/oodcon, overrides: [stages.adapt.temperature=0.03]}
      middle: {recipe: protocol/oodcon, overrides: [stages.adapt.temperature=0.1]}
      warm: {recipe: protocol/oodcon, overrides: [stages.adapt.temperature=0.5]}
    rows:
      OoDCon at 0.03: {runs: [cold]}
      OoDCon at 0.1: {runs: [middle]}
      OoDCon at 0.5: {runs: [warm]}
