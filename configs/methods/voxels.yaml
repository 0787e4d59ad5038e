# A linear model on every voxel of the harmonised scans, and on the job's covariates.
method: {name: voxels}
start_from: null
resources: {workers: 1, min_workers: null}
