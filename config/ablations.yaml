# Each ablation is a few keys over a method's recipe: python -m training.train RECIPE @NAME
# `stage` stands for every stage that has the last one's method, and for the
# `distillation` stages before γ-SSL or self-training, as far as they have those keys.
oodcon:
  kl_uniform: {stage: {objective: kl_uniform}}
  void_class: {stage: {objective: void_class}}
  whole_images: {stage: {mixing: whole_images}}
  cutmix: {stage: {mixing: cutmix}}
  no_rejection: {stage: {rejection: 0}}
  few_outliers: {stage: {target_limit: 2}}
gamma_ssl:
  no_target: {stage: {target: [], pseudo_labelled: [], teacher: null, weights: {consistency: 0, agreement: 0}}}
  source_as_target: {stage: {target: source}}
  no_mask: {stage: {certainty_mask: none}}
  soft_mask: {stage: {certainty_mask: soft}}
  class_gammas: {stage: {certainty_mask: per_class}}
  both_heads: {stage: {branches: heads}}
  both_prototypes: {stage: {branches: prototypes}}
  no_regularisers: {stage: {weights: {uniformity: 0, spread: 0}}}
  dropout_views: {network: {dropout: 0.2}, stage: {perturbation: dropout, detach_head_view: false}}
  no_uniformity: {stage: {weights: {uniformity: 0}}}
  own_teacher: {stage: {teacher_momentum: 0}}
  averaged_teacher: {stage: {teacher_momentum: 0.99}}
  class_mix: {stage: {class_mix: 0.5}}
  no_agreement: {stage: {weights: {agreement: 0}}}
  no_doubt: {stage: {weights: {doubt: 0}}}
  no_augmentation: {stage: {augment: null}}
  no_teacher: {stage: {pseudo_labelled: [], teacher: null}}
  class_means: {network: {learnt_prototypes: false}}
  no_history: {network: {learnt_prototypes: false}, stage: {prototype_history: false}}
  few_prototype_images: {network: {learnt_prototypes: false}, stage: {prototype_images: 1}}
self_training:
  batch_norm_only: {stage: {teacher_momentum: 0, weights: {self_training: 0}}}
masked_ssl:
  zoom_views: {stage: {perturbation: zoom}}
  trained_teacher: {stage: {train_teacher: true}}
  mask_25: {stage: {mask_share: 0.25}}
  mask_75: {stage: {mask_share: 0.75}}
  dino_v1: {network: {encoder: facebook/dino-vits16}}
  frozen_encoder: {network: {frozen: encoder}}
