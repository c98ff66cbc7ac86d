# Rendered depth, measured as a lidar beside the camera would.
format_version: 1
network: blending
train_on: rendered
sparse: lidar
rendered_frames: 60
crop: 96
batch_size: 8
steps: 500
learning_rate: 5e-3
schedule: one_cycle
squared_error_weight: 1
dropout: 0.5
