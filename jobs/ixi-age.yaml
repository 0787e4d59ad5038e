# Age from real T1 scans, on a CPU. Register a table of IXI scans first:
#   cingulum cohort add ixi ixi.csv --licence open
include: [models/cpu]
cohorts: [ixi]
preprocess: {voxel_mm: 4}
split: {validation: 0.1}
tasks:
  age: {kind: regression}
# With a hundred people, a wide and shallow encoder that stays frozen overfits least.
network: {width: 32, stem_pool: true, stages: 1, pool: 8}
pretrain: {steps: 40, batch: 16, validate_every: 40, learning_rate: 5.0e-4}
finetune: {steps: 200, batch: 16, validate_every: 200, learning_rate: 2.0e-4, frozen: true}
