# Chapter 6, pretrained with uniformity on the target as in §6.6.1. Two things differ, without
# which the branch does not learn well; gamma_ssl_as_published has neither.
base: plain.yaml
stages:
  source: &source
    method: gamma_ssl
    steps: 160000
    batch_size: 12
    target: [bdd100k/train]
    uniformity_form: log_mean
    weights: {consistency: 0, spread: 0, uniformity: 0.03, prototype_supervised: 1}
  adapt:
    <<: *source
    weights: {uniformity: 0.03, prototype_supervised: 1}
