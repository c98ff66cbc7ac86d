plain: sampling/carla
dropout: sampling/carla_dropout
gamma_ssl: sampling/carla_gamma_ssl
test: cityscapes/test
