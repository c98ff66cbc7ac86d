# A base for other recipes: the real sets of docs/training.md, with the eleven street classes.
terms: research and evaluation only, as the training data's terms require
classes: street
data:
  source:
    - camvid/train
    - kitti/train
    - {name: rendered, split: train, frames: 60, weight: 0.4}
  held_out:
    - camvid/val
    - kitti/val
    - {name: rendered, split: val, frames: 40}
  scales: [0.75, 1.4]
  class_centred_crops: 0.4
