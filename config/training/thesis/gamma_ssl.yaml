# The thesis's network and schedule, with this project's form of γ-SSL. gamma_ssl_authors and
# gamma_ssl_as_published have the thesis's.
base: plain.yaml
stages:
  source: &source
    method: gamma_ssl
    steps: 160000
    batch_size: 12
    target: [bdd100k/train]
    weights: {consistency: 0}
  adapt: {<<: *source, weights: {consistency: 1}}
