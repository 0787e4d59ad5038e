# Small, so that the drill measures recovery and not training. Each stage validates only at its end,
# so that the weights which it stores are the last ones. At higher learning rates, training itself
# blows a rounding error up to 2% of the weights, which would hide a real difference.
include: [models/cpu]
cohorts: [synthetic]
synthetic:
  synthetic: {subjects: 32, voxel_mm: 8, sites: 2}
use: {project: drill}
preprocess: {voxel_mm: 8}
split: {validation: 0.2, test: 0.2}
tasks:
  diagnosis: {}
network: {width: 8, pool: 2, embedding: 16}
pretrain: {steps: 150, batch: 8, validate_every: 1000, queue: 32, learning_rate: 1.0e-4}
finetune: {steps: 10, batch: 8, validate_every: 1000, learning_rate: 1.0e-4}
resources: {workers: 2, cpus_per_worker: 1, gpu: false}
execution: {precision: float32, checkpoint_seconds: 3}
