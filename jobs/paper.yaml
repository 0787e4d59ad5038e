# The protocol of the paper's sections 3.6 to 3.8, at full scale. It needs GPUs, and has not been run.
# Register the six cohorts under these names and record your grants, then:
#   cingulum check paper use.project=YOURS
include: [studies/comparisons, studies/ablations]

cohorts:
  - adni
  - oasis3
  - {name: aibl, role: external, optional: true}
  - {name: biofinder, role: external, optional: true}
  - {name: miriad, role: external}
split: {folds: 5}

tasks:
  diagnosis: {classes: [CN, AD]}
  conversion: {kind: survival, horizons: [12, 24, 36]}
  amyloid: {}
  # ADNI has these two only if it was registered with cut-offs. `check` says whether they are used.
  tau: {optional: true}
  neurodegeneration: {optional: true}

# Within each fold and transfer: the six loss weights and the temperature.
search: {trials: 30}

study:
  transfer: [adni, oasis3]
  tadpole: {cohort: tadpole}
  ablations:
    As published: {include: presets/as-published}
    Pretraining on ADNI alone: {pretrain_on: [adni]}
    Pretraining on OASIS-3 alone: {pretrain_on: [oasis3]}
    # DSBN needs its whole batch on one device. Compare it with the row below.
    DSBN: &small {pretrain: {batch: 6}, finetune: {batch: 6}}
    GroupNorm at DSBN's batch: *small
