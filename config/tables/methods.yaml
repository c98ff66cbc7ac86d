# The three methods and their nearest baselines on the shipped network, sized for 2 CPU cores.
format_version: 1
seeds: [0, 1, 2]
overrides:
  - "network={name: mobile, width: 48, blocks: null, frozen: stem}"
  - "data={size: 160, crop: 128}"
tune_on: [camvid/val, idd_lite/val]
test_on:
  Source: [camvid/test, kitti/test]
  Dusk: [camvid/dusk_test]
  India: [idd_lite/test]
  BDD: [bdd/test]
anomalies:
  RoadAnomaly: anomaly/road_anomaly
  RoadObstacle21: anomaly/road_obstacle21
runs:
  plain: {recipe: light/plain, overrides: [stages.source.steps=400]}
  oodcon: {recipe: light/oodcon, overrides: [stages.source.steps=400]}
  kl_uniform: {recipe: light/kl_uniform, overrides: [stages.source.steps=400]}
  gamma_ssl:
    recipe: light/gamma_ssl_direct
    overrides: [&short "stages={pretrain: {steps: 280}, far: {steps: 120, target_batch_size: 4}}"]
  gamma_ssl_published:
    recipe: light/gamma_ssl_published
    overrides: [*short, stages.pretrain.target_batch_size=4]
  plain_longer:
    recipe: light/plain
    init: plain
    overrides: ["stages.source={steps: 100, learning_rate: 5e-4}"]
  masked_ssl:
    recipe: light/masked_ssl
    init: plain
    overrides: ["stages.task={steps: 100, batch_size: 8, learning_rate: 5e-4, encoder_rate_scale: 1}"]
rows:
  Softmax: {runs: [plain], plot: true}
  KL to uniform: {runs: [kl_uniform]}
  OoDCon: {runs: [oodcon], plot: true}
  γ-SSL: {runs: [gamma_ssl], plot: true}
  γ-SSL, its own softmax: {runs: [gamma_ssl], scorer: softmax}
  γ-SSL, published weights: {runs: [gamma_ssl_published]}
  Softmax, 100 more steps: {runs: [plain_longer]}
  Masked γ-SSL: {runs: [masked_ssl], plot: true}
