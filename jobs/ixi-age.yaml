# Age from real T1 scans, on a CPU. Register a table of IXI scans first:
#   cingulum cohort add ixi ixi.csv --licence open
include: [models/cpu]
cohorts: [ixi]
preprocess: {voxel_mm: 4}
split: {validation: 0.1}
tasks:
  age: {kind: regression}
network: {stem: 3, pool: 8}
pretrain: {steps: 40, batch: 16, validate_every: 40}
finetune: {steps: 120, batch: 16, validate_every: 120, heads_read: features}
