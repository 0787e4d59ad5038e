# Every part of a study on small synthetic cohorts. It shows that the parts work, and no more:
# the networks are narrow, and train for a few steps.
include: [models/cpu, studies/comparisons, studies/ablations]

cohorts: [north, south, {name: outside, role: external}]
synthetic:
  north: {subjects: 110, voxel_mm: 8, sites: 2, clinical: true}
  south: {subjects: 90, voxel_mm: 8, sites: 2, clinical: true, seed: 1, first_site: 3}
  outside: {subjects: 50, voxel_mm: 8, sites: 1, clinical: true, seed: 2, first_site: 5}
preprocess: {voxel_mm: 8}
split: {folds: 5, validation: 0.2}

tasks:
  diagnosis: {}
  conversion: {kind: survival}
  amyloid: {}
  tau: {}
  neurodegeneration: {}
method: {narrow: true}
network: {stem_pool: true, pool: 3, embedding: 32}
pretrain: {steps: 10, batch: 12, validate_every: 5, queue: 64}
finetune: {steps: 30, batch: 12, validate_every: 10}
resources: {gpu: false}

search: {trials: 2}

study:
  transfer: [north, south]
  tadpole: {cohort: north, after_months: 18}
  ablations:
    2D backbone: {network: {backbone: resnet10-2d}}
    Pretraining on north alone: {pretrain_on: [north]}
    Pretraining on south alone: {pretrain_on: [south]}
  limit:
    ablations: {folds: [0], transfer: false}
    comparisons: {folds: [0, 1]}
