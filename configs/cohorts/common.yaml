# Words that every format understands. Letter case does not matter.
version: 1
codes:
  diagnosis:
    NC: CN
    NL: CN
    HC: CN
    CU: CN
    SMC: CN
    SCD: CN
    normal: CN
    control: CN
    healthy: CN
    healthy control: CN
    cognitively normal: CN
    cognitively unimpaired: CN
    EMCI: MCI
    LMCI: MCI
    aMCI: MCI
    mild cognitive impairment: MCI
    dementia: AD
    AD dementia: AD
    Alzheimer: AD
    Alzheimers: AD
    Alzheimer's: AD
    Alzheimer disease: AD
    Alzheimers disease: AD
    Alzheimer's disease: AD
    Alzheimer's dementia: AD
    probable AD: AD
    non-AD dementia: other dementia
    vascular dementia: other dementia
    VaD: other dementia
    FTD: other dementia
    DLB: other dementia
    PDD: other dementia
    dead: death
    died: death
    deceased: death
    unknown: unknown
  sex: {female: F, woman: F, male: M, man: M, O: unknown, other: unknown, U: unknown, unknown: unknown}
  amyloid: {positive: 1, pos: 1, "true": 1, "yes": 1, A+: 1, negative: 0, neg: 0, "false": 0, "no": 0, A-: 0}
  tau: {positive: 1, pos: 1, "true": 1, "yes": 1, T+: 1, negative: 0, neg: 0, "false": 0, "no": 0, T-: 0}
  neurodegeneration: {positive: 1, pos: 1, "true": 1, "yes": 1, N+: 1, negative: 0, neg: 0, "false": 0, "no": 0, N-: 0}
  event: {"true": 1, "yes": 1, "false": 0, "no": 0}
