# AnatCL-style: contrastive pretraining on MRI, guided by age and regional measures; a linear probe.
method: {name: anatcl}
start_from: null
resources: {workers: 1, min_workers: null}
