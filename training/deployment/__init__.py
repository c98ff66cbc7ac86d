"""From a checkpoint to a checked, calibrated model file."""
