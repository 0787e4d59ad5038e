# MIRIAD. Its XNAT exports are named after the user, so their headers identify them.
amends: common
people: miriad
tables:
  sessions:
    required: [label, age, sex]
    columns: {label: Label, age: Age, sex: M/F}
  clinical:
    required: [label, mmse]
    columns: {label: Label, mmse: MMSE}
