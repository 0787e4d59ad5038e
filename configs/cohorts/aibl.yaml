# AIBL. A `file` pattern must match the whole name without its extension; letter case is ignored.
amends: common
people: aibl
dates: month first
missing: [-4]
scores: [mmse, cdr]  # columns of neurobat, mmse or cdr that are kept
codes:
  sex: {1: M, 2: F}
  diagnosis: {1: CN, 2: MCI, 3: AD, "*": unclassified}

# Patterns on a series' description, in which all punctuation counts as a space.
series:
  mri: 'mp ?rage'
  pet: '\bpet\b|pib|av ?45|flute|summed|ramla'
  exclude: 'mask|early|locali[sz]er|scout|\bct\b|\bmu map'
  avoid: ['repeat|\brpt\b']
  prefer: [adni confirmed]
patterns:
  tracer: {'av ?45': florbetapir, '\bpib\b': pib, flute: flutemetamol}

tables:
  pdxconv:
    file: 'aibl_pdxconv(_.*)?'
    required: [subject, visit, diagnosis]
    columns: {subject: RID, visit: VISCODE, site: SITEID, diagnosis: DXCURREN}
  ptdemog:
    file: 'aibl_ptdemog(_.*)?'
    required: [subject, sex]
    columns: {subject: RID, sex: PTGENDER, birth: PTDOB}
  neurobat:
    file: 'aibl_neurobat(_.*)?'
    required: [subject, visit, date]
    columns: {subject: RID, visit: VISCODE, date: EXAMDATE}
  mmse:
    file: 'aibl_mmse(_.*)?'
    required: [subject, visit, date]
    columns: {subject: RID, visit: VISCODE, date: EXAMDATE, mmse: MMSCORE}
  cdr:
    file: 'aibl_cdr(_.*)?'
    required: [subject, visit, date]
    columns: {subject: RID, visit: VISCODE, date: EXAMDATE, cdr: CDGLOBAL}
  apoeres:
    file: 'aibl_apoeres(_.*)?'
    required: [subject]
    columns: {subject: RID, allele1: APGEN1, allele2: APGEN2}
  mrimeta:
    file: 'aibl_mrimeta(_.*)?'
    required: [subject, date]
    columns: {subject: RID, visit: VISCODE, date: EXAMDATE, performed: MMCONDCT}
  mri3meta:
    file: 'aibl_mri3meta(_.*)?'
    required: [subject, date]
    columns: {subject: RID, visit: VISCODE, date: EXAMDATE, performed: MMCONDCT}
  pibmeta:
    file: 'aibl_pibmeta(_.*)?'
    required: [subject, date]
    columns: {subject: RID, date: EXAMDATE}
  av45meta:
    file: 'aibl_av45meta(_.*)?'
    required: [subject, date]
    columns: {subject: RID, date: EXAMDATE}
  flutemeta:
    file: 'aibl_flutemeta(_.*)?'
    required: [subject, date]
    columns: {subject: RID, date: EXAMDATE}
    ragged: true  # some rows have an unquoted comma after the columns that are read
