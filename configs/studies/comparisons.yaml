# The five comparison methods, reimplemented, and three plain models. For a CPU, add
# `method: {narrow: true}` to the job.
study:
  comparisons:
    ISBI'23: {include: methods/isbi23}
    AnatCL-style: {include: methods/anatcl}
    DiaMond: {include: methods/diamond}
    SMoCo: {include: methods/smoco}
    Radiology'23: {include: methods/radiology23}
  plain:
    Covariates only: {include: methods/covariates}
    Linear on clinical columns: {include: methods/clinical}
    Linear on voxels: {include: methods/voxels}
