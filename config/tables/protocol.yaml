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
  India val: [{name: idd_lite, split: val, limit: 52}]
  KITTI val: [kitti/val]
anomalies:
  RoadAnomaly: anomaly/road_anomaly
  RoadObstacle21: anomaly/road_obstacle21
  Lost and Found: anomaly/lost_and_found
starts:
  start: {recipe: protocol/start}
runs:
  source: {recipe: protocol/source, init: start}
  batch_norm:
    recipe: protocol/self_training
    init: start
    overrides: ["@batch_norm_only", "stages.adapt={batch_size: 5, target_batch_size: 4}"]
  self_training: {recipe: protocol/self_training, init: start}
  published: {recipe: protocol/as_published, init: start}
  consistency: {recipe: protocol/gamma_ssl, init: start}
  agreement:
    recipe: protocol/gamma_ssl
    init: start
    overrides: ["stages.adapt.weights={consistency: 0, agreement: 2}"]
  both: {recipe: protocol/gamma_ssl, init: start, overrides: [&both stages.adapt.weights.agreement=2]}
  both_zoomed:
    recipe: protocol/gamma_ssl
    init: start
    seeds: 1
    overrides: ["stages.adapt={zoom: [0.35, 0.6], weights: {agreement: 4}}"]
  oodcon: {recipe: protocol/oodcon, init: start}
  kl_uniform: {recipe: protocol/oodcon, init: start, overrides: ["@kl_uniform"]}
  void_class: {recipe: protocol/oodcon, init: start, overrides: ["@void_class"]}
  no_mask: {recipe: protocol/gamma_ssl, init: start, seeds: 2, overrides: ["@no_mask"]}
  no_target: {recipe: protocol/gamma_ssl, init: start, seeds: 2, overrides: ["@source_as_target"]}
  both_heads: {recipe: protocol/gamma_ssl, init: start, seeds: 2, overrides: ["@both_heads"]}
  both_prototypes: {recipe: protocol/gamma_ssl, init: start, seeds: 2, overrides: ["@both_prototypes"]}
  class_means: {recipe: protocol/gamma_ssl, init: start, seeds: 2, overrides: ["@class_means"]}
  uniformity:
    {recipe: protocol/gamma_ssl, init: start, seeds: 2, overrides: [stages.adapt.weights.uniformity=0.03]}
  published_no_uniformity:
    {recipe: protocol/as_published, init: start, seeds: 2, overrides: ["@no_uniformity"]}
  curriculum: {recipe: protocol/curriculum, init: start, seeds: 2}
  both_no_target:
    {recipe: protocol/gamma_ssl, init: start, seeds: 2, overrides: [*both, "@source_as_target"]}
  self_training_lax:
    {recipe: protocol/self_training, init: start, seeds: 2, overrides: [stages.adapt.threshold=0.5]}
  oodcon_heavy: {recipe: protocol/oodcon, init: start, seeds: 2, overrides: [stages.adapt.weight=1]}
  kl_uniform_heavy:
    {recipe: protocol/oodcon, init: start, seeds: 2, overrides: ["@kl_uniform", stages.adapt.weight=1]}
rows:
  Start: {runs: [start]}
  Start, softmax: {runs: [start], scorer: softmax}
  ODIN: {runs: [start], scorer: odin}
  Mahalanobis: {runs: [start], scorer: mahalanobis}
  ViM: {runs: [start], scorer: vim}
  Gaussian mixture: {runs: [start], scorer: gaussian_mixture}
  More source: {runs: [source]}
  More source, softmax: {runs: [source], scorer: softmax, plot: true}
  Batch norm only: {runs: [batch_norm]}
  Batch norm only, softmax: {runs: [batch_norm], scorer: softmax}
  Self-training: {runs: [self_training]}
  Self-training, softmax: {runs: [self_training], scorer: softmax, plot: true}
  Self-training at 0.5: {runs: [self_training_lax]}
  Self-training at 0.5, softmax: {runs: [self_training_lax], scorer: softmax}
  γ-SSL as published:
    runs: [published]
    against: &controls
      - More source
      - More source, softmax
      - Batch norm only
      - Batch norm only, softmax
      - Self-training
      - Self-training, softmax
      - Self-training at 0.5
      - Self-training at 0.5, softmax
  γ-SSL, consistency: {runs: [consistency], against: *controls, plot: true}
  γ-SSL, agreement: {runs: [agreement], against: *controls}
  γ-SSL, both: {runs: [both], against: *controls, plot: true}
  Both, zoomed further: {runs: [both_zoomed], against: *controls}
  No γ mask: {runs: [no_mask], against: &whole ["γ-SSL, consistency"]}
  The source as target: {runs: [no_target], against: *whole}
  Two heads: {runs: [both_heads], against: *whole}
  Two prototype branches: {runs: [both_prototypes], against: *whole}
  Class means: {runs: [class_means], against: *whole}
  With uniformity: {runs: [uniformity], against: *whole}
  Curriculum: {runs: [curriculum], against: *whole}
  As published, no uniformity: {runs: [published_no_uniformity], against: *whole}
  Both, the source as target: {runs: [both_no_target], against: ["γ-SSL, both"]}
  KL to uniform: {runs: [kl_uniform]}
  KL to uniform at weight 1: {runs: [kl_uniform_heavy]}
  Void class: {runs: [void_class]}
  OoDCon:
    runs: [oodcon]
    against: &exposures
      ["More source, softmax", KL to uniform, KL to uniform at weight 1, Void class]
    plot: true
  OoDCon at weight 1: {runs: [oodcon_heavy], against: *exposures}
