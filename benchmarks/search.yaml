# The job of search.py: 120 synthetic people to train on and 80 to validate on, and a tiny network.
cohorts: [synthetic]
synthetic:
  synthetic: {subjects: 200, voxel_mm: 8}
preprocess: {voxel_mm: 8}
split: {validation: 0.4, test: 0}
tasks:
  diagnosis: {}
  conversion: {kind: survival}
  amyloid: {}
network: {backbone: resnet10, width: 8, stem: 5, stages: 2, pool: 4, smooth_voxels: 1, embedding: 64}
pretrain:
  batch: 16
  validate_every: 6
  queue: 256
  momentum: 0.95
  mri: &gentle {crop_mm: null, shift_mm: 0, rotation_degrees: 5, blur_voxels: 0}
  pet: *gentle
resources: {gpu: false}
execution: {precision: float32}
search:
  trials: 30
  space:
    pretrain.weights.intra: {low: 0.1, high: 4, log: true}
    pretrain.weights.cross: {low: 0.1, high: 4, log: true}
    pretrain.weights.byol: {low: 0.05, high: 2, log: true}
    pretrain.weights.long: {low: 0.05, high: 2, log: true}
    pretrain.weights.long_cross: {low: 0.01, high: 1, log: true}
    pretrain.weights.site: {low: 0.01, high: 1, log: true}
    pretrain.temperature: {low: 0.05, high: 0.2, log: true}
    pretrain.learning_rate: {low: 1.0e-4, high: 3.0e-2, log: true}
