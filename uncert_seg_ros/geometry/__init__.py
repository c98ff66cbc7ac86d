"""From a Prediction, and depth or flat ground, to points."""
