# Masked γ-SSL on DINOv2-S, sized for 2 CPU cores.
format_version: 1
seeds: [0, 1, 2]
tune_on: []
test_on:
  Cityscapes: [{name: cityscapes, split: test, limit: 30}]
  India: [idd_lite/test]
  KITTI: [kitti/test]
  Dusk: [camvid/dusk_test]
  BDD: [bdd/test]
starts:
  dino_head: {recipe: protocol/dino_head}
  dino_start: {recipe: protocol/dino_start, init: dino_head}
init: dino_start
runs:
  dino_source: {recipe: protocol/dino_source}
  masked_ssl: {recipe: protocol/masked_ssl}
rows:
  DINOv2: {runs: [dino_start]}
  DINOv2, more source: {runs: [dino_source]}
  Masked γ-SSL: {runs: [masked_ssl], against: [DINOv2, "DINOv2, more source"], plot: true}
