# SMoCo, reimplemented: momentum contrast on PET, which also draws people of one label together.
method: {name: smoco}
start_from: null
resources: {workers: 1, min_workers: null}
