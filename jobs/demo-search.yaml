# Searches the six loss weights and the temperature on a small synthetic cohort, and then trains
# and tests the best settings.
include: [models/cpu]
cohorts: [synthetic]
synthetic:
  synthetic: {subjects: 120, voxel_mm: 6}
preprocess: {voxel_mm: 6}
split: {validation: 0.3, test: 0.2}
pretrain: {steps: 60, batch: 16, validate_every: 6}
finetune: {steps: 90, batch: 16, validate_every: 15}
search: {trials: 12}
resources: {gpu: false}
execution: {checkpoint_seconds: 10}
