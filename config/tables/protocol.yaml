# The methods for unlabelled footage and their controls, at three sizes of shift, for 2 CPU cores.
format_version: 1
seeds: [0, 1, 2]
tune_on: [{name: idd_lite, split: val, limit: 12}]
parts:
  rendered_to_cityscapes:
    starts:
      rendered: {recipe: protocol/start, overrides: [stages.source.steps=400]}
    init: rendered
    overrides:
      - "data.source=[{name: rendered, frames: 100}]"
      - "data.held_out=[{name: cityscapes, split: val, limit: 24}]"
    target: [{name: cityscapes, limit: 1000}]
    test_on:
      val: [{name: cityscapes, split: val, limit: 40}]
      Cityscapes: [{name: cityscapes, split: test, limit: 60}]
    runs:
      gamma_ssl: {recipe: protocol/gamma_ssl}
    rows:
      γ-SSL: {runs: [gamma_ssl]}
