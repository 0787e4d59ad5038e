# The ablations of the paper's section 3.8, and the two of harmonisation where the paper's form is
# not Cingulum's default. Pretraining on one cohort needs its name: see jobs/paper.yaml.
study:
  ablations:
    No cross-modal loss: {pretrain: {weights: {cross: 0}}}
    No longitudinal loss: {pretrain: {weights: {long: 0}}}
    No site loss: {pretrain: {weights: {site: 0}}}
    No temporal terms: {pretrain: {weights: {long: 0, long_cross: 0}}}
    2D backbone: {network: {backbone: resnet50-2d}}
    MRI only: {modalities: [mri]}
    DSBN:
      network: {norm: dsbn}
      resources: {workers: 1, min_workers: null}
      execution: {micro_batch: null, activation_checkpointing: false}
    No histogram matching: {harmonise: {histogram: false}}
    No ComBat: {harmonise: {combat: false}}
    No histogram matching or ComBat: {harmonise: {histogram: false, combat: false}}
    PET histogram matching: {harmonise: {histogram_pet: true}}
    ComBat on age and sex alone: {harmonise: {protect_disease: false}}
  plain:
    No pretraining: {pretrain: {steps: 0}, start_from: null}
