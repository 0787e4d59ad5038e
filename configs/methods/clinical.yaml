# A linear model on the job's covariates and `method.columns`: by default apoe4 and hippocampus.
method: {name: clinical}
start_from: null
resources: {workers: 1, min_workers: null}
