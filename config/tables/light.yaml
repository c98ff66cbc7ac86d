# Every baseline on the small data sets, sized for 2 CPU cores.
format_version: 1
tune_on: [{name: camvid, split: val, limit: 12}, {name: idd_lite, split: val, limit: 24}]
test_on:
  Source: [camvid/test, kitti/test]
  Dusk: [camvid/dusk_test]
  India: [idd_lite/test]
  BDD: [bdd/test]
runs:
  plain: {recipe: light/plain}
  plain_1: {recipe: light/plain, overrides: [seed=1]}
  plain_2: {recipe: light/plain, overrides: [seed=2]}
  plain_3: {recipe: light/plain, overrides: [seed=3]}
  plain_4: {recipe: light/plain, overrides: [seed=4]}
  plain_5: {recipe: light/plain, overrides: [seed=5]}
  plain_6: {recipe: light/plain, overrides: [seed=6]}
  plain_7: {recipe: light/plain, overrides: [seed=7]}
  plain_8: {recipe: light/plain, overrides: [seed=8]}
  plain_9: {recipe: light/plain, overrides: [seed=9]}
  dropout: {recipe: light/dropout}
  dropout_distilled: {recipe: light/dropout_distilled, init: dropout}
  spectral: {recipe: light/spectral}
  oodcon: {recipe: light/oodcon}
  kl_uniform: {recipe: light/kl_uniform}
  void_class: {recipe: light/void_class}
  gamma_ssl: {recipe: light/gamma_ssl}
  gamma_ssl_direct: {recipe: light/gamma_ssl_direct}
  gamma_ssl_published: {recipe: light/gamma_ssl_published}
  dino: {recipe: light/dino}
  dino_longer: {recipe: light/dino_longer, init: dino}
  masked_ssl: {recipe: light/masked_ssl, init: dino}
  dino_frozen: {recipe: street_teacher}
rows:
  Softmax: {runs: [plain], plot: true}
  ODIN: {runs: [plain], scorer: odin}
  Mahalanobis: {runs: [plain], scorer: mahalanobis, plot: true}
  Mahalanobis, perturbed: {runs: [plain], scorer: mahalanobis_perturbed}
  ViM: {runs: [plain], scorer: vim}
  Gaussian mixture: {runs: [plain], scorer: gaussian_mixture}
  DUM: {runs: [spectral], scorer: gaussian_mixture}
  MC dropout, entropy: {runs: [dropout], scorer: dropout_entropy, plot: true}
  MC dropout, information: {runs: [dropout], scorer: dropout_information}
  MC dropout, distilled: {runs: [dropout_distilled]}
  Ensemble of 5, entropy:
    runs: &five [plain, plain_1, plain_2, plain_3, plain_4]
    scorer: ensemble_entropy
    plot: true
  Ensemble of 5, information: {runs: *five, scorer: ensemble_information}
  Ensemble of 10, entropy:
    runs: &ten [plain, plain_1, plain_2, plain_3, plain_4, plain_5, plain_6, plain_7, plain_8, plain_9]
    scorer: ensemble_entropy
  Ensemble of 10, information: {runs: *ten, scorer: ensemble_information}
  KL to uniform: {runs: [kl_uniform]}
  Void class: {runs: [void_class]}
  OoDCon: {runs: [oodcon], plot: true}
  γ-SSL: {runs: [gamma_ssl], plot: true}
  γ-SSL, its own softmax: {runs: [gamma_ssl], scorer: softmax}
  γ-SSL, no curriculum: {runs: [gamma_ssl_direct]}
  γ-SSL, published weights: {runs: [gamma_ssl_published]}
  DINOv2 fine-tuned, softmax: {runs: [dino_longer], plot: true}
  DINOv2 frozen, softmax: {runs: [dino_frozen]}
  Masked γ-SSL: {runs: [masked_ssl], plot: true}
