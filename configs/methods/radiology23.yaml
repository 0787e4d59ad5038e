# Radiology'23, reimplemented: a small CNN on MRI, joined with clinical columns.
method: {name: radiology23}
start_from: null
resources: {workers: 1, min_workers: null}
