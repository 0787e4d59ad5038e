# Every stage on a small synthetic cohort, in a few minutes on two cores.
include: [models/cpu]
cohorts: [synthetic]
synthetic:
  synthetic: {subjects: 120, voxel_mm: 6}
preprocess: {voxel_mm: 6}
split: {validation: 0.2, test: 0.25}
pretrain: {steps: 100, batch: 16, validate_every: 20}
finetune: {steps: 150, batch: 16, validate_every: 15}
resources: {workers: 2, gpu: false}
execution: {checkpoint_seconds: 10}
