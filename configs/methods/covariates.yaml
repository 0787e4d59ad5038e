# A linear model on the job's covariates, which shows what the scans add.
method: {name: covariates}
start_from: null
resources: {workers: 1, min_workers: null}
