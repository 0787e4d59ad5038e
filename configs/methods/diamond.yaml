# DiaMond, reimplemented: vision transformers with bi-attention and RegBN. It needs MRI and PET.
method: {name: diamond}
start_from: null
resources: {workers: 1, min_workers: null}
