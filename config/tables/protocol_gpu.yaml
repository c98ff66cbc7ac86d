# `protocol`, and the rows that need a GPU: the thesis's own network, and masked γ-SSL from the
# foundation weights again, as published. These have never run for more than a step.
base: protocol
starts:
  resnet_start:
    recipe: protocol/settled
    overrides:
      - &resnet "network={name: deeplabv3plus, width: 256}"
      - data.held_out=[]
      - "stages.source={steps: 4000, batch_size: 32, learning_rate: 1e-3}"
runs:
  masked_ssl_anew:
    recipe: protocol/masked_ssl
    init: dino_start
    overrides:
      - "stages.source={restart: true, steps: 600, batch_size: 8, target_batch_size: 8}"
      - "stages.source={learning_rate: 1e-3, warm_up_steps: 100}"
  dino_as_long:
    recipe: protocol/dino_source
    overrides: ["stages.source={steps: 600, batch_size: 21, learning_rate: 1e-3}"]
  resnet_source: {recipe: protocol/source, init: resnet_start, overrides: [*resnet]}
  resnet_self_training:
    {recipe: protocol/self_training, init: resnet_start, overrides: [*resnet]}
  resnet_both: {recipe: protocol/gamma_ssl, init: resnet_start, overrides: [*resnet, stages.adapt.weights.agreement=2]}
  resnet_published: {recipe: protocol/as_published, init: resnet_start, overrides: [*resnet]}
rows:
  DINOv2, as long: {runs: [dino_as_long]}
  Masked γ-SSL, restarted: {runs: [masked_ssl_anew], against: [DINOv2, "DINOv2, as long"]}
  ResNet, more source: {runs: [resnet_source], scorer: softmax}
  ResNet, self-training: {runs: [resnet_self_training], scorer: softmax}
  ResNet, γ-SSL as published:
    runs: [resnet_published]
    against: &resnets ["ResNet, more source", "ResNet, self-training"]
  ResNet, γ-SSL, both: {runs: [resnet_both], against: *resnets}
