# The plan of docs/results.md: every method and its controls, from one start, for the same compute.
format_version: 1
seeds: [0, 1, 2]
tune_on: [{name: idd_lite, split: val, limit: 12}]
test_on:
  Cityscapes: [{name: cityscapes, split: test, limit: 30}]
  India: [idd_lite/test]
  KITTI: [kitti/test]
  Dusk: [camvid/dusk_test]
  BDD: [bdd/test]
  India val: [idd_lite/val]
  KITTI val: [kitti/val]
anomalies:
  RoadAnomaly: anomaly/road_anomaly
  RoadObstacle21: anomaly/road_obstacle21
  Lost and Found: anomaly/lost_and_found
  RoadAnomaly21 val: anomaly/road_anomaly21
starts:
  start: {recipe: protocol/start}
  settled: {recipe: protocol/settled, init: start}
  dino_head: {recipe: protocol/dino_head}
  dino_start: {recipe: protocol/dino_start, init: dino_head}
runs:
  source: {recipe: protocol/source, init: settled}
  batch_norm:
    recipe: protocol/self_training
    init: settled
    overrides: ["@batch_norm_only", "stages.adapt={batch_size: 5, target_batch_size: 4}"]
  self_training: {recipe: protocol/self_training, init: settled}
  published: {recipe: protocol/as_published, init: settled}
  consistency: {recipe: protocol/gamma_ssl, init: settled}
  agreement:
    recipe: protocol/gamma_ssl
    init: settled
    overrides: ["stages.adapt.weights={consistency: 0, agreement: 2}"]
  both: {recipe: protocol/gamma_ssl, init: settled, overrides: [&both stages.adapt.weights.agreement=2]}
  both_zoomed:
    recipe: protocol/gamma_ssl
    init: settled
    seeds: 1
    overrides: ["stages.adapt={zoom: [0.35, 0.6], weights: {agreement: 4}}"]
  both_jittered: {recipe: protocol/gamma_ssl, init: settled, seeds: 1, overrides: [*both, data.jitter=0.7]}
  both_faster:
    {recipe: protocol/gamma_ssl, init: settled, seeds: 1, overrides: [*both, stages.adapt.learning_rate=1e-3]}
  both_attached:
    recipe: protocol/gamma_ssl
    init: settled
    seeds: 1
    overrides: [*both, "stages.adapt={detach_head_view: false, weights: {uniformity: 0.03}}"]
  both_longer:
    {recipe: protocol/gamma_ssl, init: settled, seeds: 1, overrides: [*both, stages.adapt.steps=720]}
  oodcon: {recipe: protocol/oodcon, init: settled}
  kl_uniform: {recipe: protocol/oodcon, init: settled, overrides: ["@kl_uniform"]}
  void_class: {recipe: protocol/oodcon, init: settled, overrides: ["@void_class"]}
  no_mask: {recipe: protocol/gamma_ssl, init: settled, seeds: 1, overrides: ["@no_mask"]}
  no_target: {recipe: protocol/gamma_ssl, init: settled, seeds: 1, overrides: ["@source_as_target"]}
  both_heads: {recipe: protocol/gamma_ssl, init: settled, seeds: 1, overrides: ["@both_heads"]}
  both_prototypes: {recipe: protocol/gamma_ssl, init: settled, seeds: 1, overrides: ["@both_prototypes"]}
  class_means: {recipe: protocol/gamma_ssl, init: settled, seeds: 1, overrides: ["@class_means"]}
  uniformity:
    {recipe: protocol/gamma_ssl, init: settled, seeds: 1, overrides: [stages.adapt.weights.uniformity=0.03]}
  published_no_uniformity:
    {recipe: protocol/as_published, init: settled, seeds: 1, overrides: ["@no_uniformity"]}
  curriculum: {recipe: protocol/curriculum, init: settled, seeds: 1}
  oodcon_heavy: {recipe: protocol/oodcon, init: settled, seeds: 1, overrides: [stages.adapt.weight=1]}
  kl_uniform_heavy:
    {recipe: protocol/oodcon, init: settled, seeds: 1, overrides: ["@kl_uniform", stages.adapt.weight=1]}
  dino_source: {recipe: protocol/dino_source, init: dino_start}
  masked_ssl: {recipe: protocol/masked_ssl, init: dino_start}
rows:
  Start: {runs: [settled]}
  Start, softmax: {runs: [settled], scorer: softmax}
  ODIN: {runs: [settled], scorer: odin}
  Mahalanobis: {runs: [settled], scorer: mahalanobis}
  ViM: {runs: [settled], scorer: vim}
  Gaussian mixture: {runs: [settled], scorer: gaussian_mixture}
  More source: {runs: [source]}
  More source, softmax: {runs: [source], scorer: softmax, plot: true}
  Batch norm only: {runs: [batch_norm]}
  Batch norm only, softmax: {runs: [batch_norm], scorer: softmax}
  Self-training: {runs: [self_training]}
  Self-training, softmax: {runs: [self_training], scorer: softmax, plot: true}
  γ-SSL as published:
    runs: [published]
    against: &controls
      - More source
      - More source, softmax
      - Batch norm only
      - Batch norm only, softmax
      - Self-training
      - Self-training, softmax
  γ-SSL, consistency: {runs: [consistency], against: *controls, plot: true}
  γ-SSL, agreement: {runs: [agreement], against: *controls}
  γ-SSL, both: {runs: [both], against: *controls, plot: true}
  Both, zoomed further: {runs: [both_zoomed], against: *controls}
  Both, more colour change: {runs: [both_jittered], against: *controls}
  Both, at a higher rate: {runs: [both_faster], against: *controls}
  Both, not detached, with uniformity: {runs: [both_attached], against: *controls}
  Both, three times as long: {runs: [both_longer], against: *controls}
  No γ mask: {runs: [no_mask], against: &whole ["γ-SSL, consistency"]}
  The source as target: {runs: [no_target], against: *whole}
  Two heads: {runs: [both_heads], against: *whole}
  Two prototype branches: {runs: [both_prototypes], against: *whole}
  Class means: {runs: [class_means], against: *whole}
  With uniformity: {runs: [uniformity], against: *whole}
  Curriculum: {runs: [curriculum], against: *whole}
  As published, no uniformity: {runs: [published_no_uniformity], against: *whole}
  KL to uniform: {runs: [kl_uniform]}
  KL to uniform at weight 1: {runs: [kl_uniform_heavy]}
  Void class: {runs: [void_class]}
  OoDCon:
    runs: [oodcon]
    against: &exposures
      ["More source, softmax", KL to uniform, KL to uniform at weight 1, Void class]
    plot: true
  OoDCon at weight 1: {runs: [oodcon_heavy], against: *exposures}
  DINOv2: {runs: [dino_start]}
  DINOv2, more source: {runs: [dino_source]}
  Masked γ-SSL: {runs: [masked_ssl], against: [DINOv2, "DINOv2, more source"], plot: true}
