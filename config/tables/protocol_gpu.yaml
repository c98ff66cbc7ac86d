# `protocol`, and the rows that need a GPU: masked γ-SSL on DINOv2, and the thesis's own network.
# These have never run for more than a step.
base: protocol
starts:
  dino_start: {recipe: protocol/dino_start}
  resnet_start:
    recipe: protocol/start
    overrides:
      - &resnet "network={name: deeplabv3plus, width: 256}"
      - data.held_out=[]
      - "stages.source={steps: 2000, batch_size: 32, learning_rate: 1e-3}"
runs:
  masked_ssl: {recipe: protocol/masked_ssl, init: dino_start}
  dino_source: {recipe: protocol/dino_source, init: dino_start}
  masked_ssl_anew:
    recipe: protocol/masked_ssl
    init: dino_start
    overrides: ["stages.source={restart: true, steps: 600, learning_rate: 1e-3, warm_up_steps: 100}"]
  resnet_source: {recipe: protocol/source, init: resnet_start, overrides: [*resnet]}
  resnet_self_training:
    {recipe: protocol/self_training, init: resnet_start, overrides: [*resnet]}
  resnet_both: {recipe: protocol/gamma_ssl, init: resnet_start, overrides: [*resnet, stages.adapt.weights.agreement=2]}
  resnet_published: {recipe: protocol/as_published, init: resnet_start, overrides: [*resnet]}
rows:
  DINOv2: {runs: [dino_start]}
  DINOv2, more source: {runs: [dino_source]}
  Masked γ-SSL: {runs: [masked_ssl], against: &dinos [DINOv2, "DINOv2, more source"], plot: true}
  Masked γ-SSL, restarted: {runs: [masked_ssl_anew], against: *dinos}
  ResNet, more source: {runs: [resnet_source], scorer: softmax}
  ResNet, self-training: {runs: [resnet_self_training], scorer: softmax}
  ResNet, γ-SSL as published:
    runs: [resnet_published]
    against: &resnets ["ResNet, more source", "ResNet, self-training"]
  ResNet, γ-SSL, both: {runs: [resnet_both], against: *resnets}
