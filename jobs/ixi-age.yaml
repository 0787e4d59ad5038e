# Age from real T1 scans, on a CPU. Register a table of IXI scans first:
#   cingulum cohort add ixi ixi.csv --licence open
include: [models/cpu]
cohorts: [ixi]
preprocess: {voxel_mm: 4}
tasks:
  age: {kind: regression}
pretrain: {steps: 150, batch: 16, validate_every: 25}
finetune: {steps: 300, batch: 16, validate_every: 20}
