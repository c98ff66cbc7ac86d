plain: sampling/carla
dropout: sampling/carla_dropout
gamma_ssl: sampling/carla_gamma_ssl
test: {name: cityscapes, split: test, limit: 100}
