# TADPOLE's D1, D2 and D3 have ADNIMERGE's columns, and its people are ADNI's.
amends: adni
tables:
  adnimerge:
    file: 'TADPOLE_(D1_D2|D3)'
    columns: {d1: D1, d2: D2}
