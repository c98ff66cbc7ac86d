# So short a schedule cannot start again from the foundation weights.
base: dino_longer.yaml
stages:
  task:
    method: masked_ssl
    target: [idd_lite/unlabelled, {name: camvid, split: dusk_unlabelled, weight: 6}]
    target_batch_size: 4
    restart: false
    warm_up_steps: 40
