# 350 synthetic people to train on, 150 to validate on, and 500 held out. A further 200 come from
# two sites that training never sees.
include: [models/cpu]
cohorts: [synthetic, {name: unseen, role: external}]
synthetic:
  synthetic: {subjects: 1000, voxel_mm: 6, seed: 101}
  unseen: {subjects: 200, voxel_mm: 6, seed: 102, sites: 2, first_site: 5}
preprocess: {voxel_mm: 6}
split: {validation: 0.15, test: 0.5}
tasks:
  diagnosis: {}
  conversion: {kind: survival}
  amyloid: {}
pretrain: {steps: 100, validate_every: 100}
finetune: {steps: 80, validate_every: 40}
