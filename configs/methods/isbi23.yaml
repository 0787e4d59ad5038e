# ISBI'23, reimplemented: two CNNs, a modality adversary and cross-attention. It needs MRI and PET.
method: {name: isbi23}
start_from: null
resources: {workers: 1, min_workers: null}
