# OASIS-3. A `file` pattern must match the whole name without its extension; letter case is ignored.
amends: common
people: oasis3
windows: {diagnosis: 365, pet: 365}
scores: [mmse, cdr, cdr_sum]  # columns of the clinical tables that are kept
codes:
  sex: {1: M, 2: F}
cutoffs: {pib: 16.4, florbetapir: 20.6}  # Centiloids
series:
  exclude: hippocamp

# The first pattern found in the written diagnosis decides. All punctuation counts as a space.
patterns:
  diagnosis:
    'cognitively normal|no dementia': CN
    'uncertain|\bunc\b|incipient|\bques': unclassified
    'non ad|cannot be primary': other dementia
    '^(ad dem|dat\b)': AD
    'dlbd|lewy|vascular|frontotemporal|dementia pd|huntington': other dementia

tables:
  demographics:
    file: 'OASIS3_demographics'
    required: [subject, entry_age]
    columns: {subject: OASISID, entry_age: AgeatEntry, sex: GENDER, education: EDUC, apoe: APOE}
  cdr:
    file: 'OASIS3_UDSb4_cdr'
    required: [subject, days, cdr]
    columns:
      subject: OASISID
      label: OASIS_session_label
      days: days_to_visit
      age: age at visit
      mmse: MMSE
      cdr: CDRTOT
      cdr_sum: CDRSUM
      dx_text: dx1
  diagnoses:
    file: 'OASIS3_UDSd1_diagnoses'
    required: [subject, days, normal, demented]
    columns:
      subject: OASISID
      label: OASIS_session_label
      days: days_to_visit
      normal: NORMCOG
      demented: DEMENTED
      impaired_not_mci: IMPNOMCI
      mci_amnestic: MCIAMEM
      mci_amnestic_plus: MCIAPLUS
      mci_other: MCINON1
      mci_other_plus: MCINON2
      probable_ad: PROBAD
      possible_ad: POSSAD
      ad: alzdis
  legacy:  # users name this export themselves, so its header identifies it
    required: [label, cdr]
    columns:
      label: ADRC_ADRCCLINICALDATA ID
      cdr: cdr
      mmse: mmse
      cdr_sum: sumbox
      dx_text: dx1
      entry_age: ageAtEntry
  centiloid:
    file: 'OASIS3_amyloid_centiloid'
    required: [label, tracer, centiloid]
    columns: {label: oasis_session_id, tracer: tracer, centiloid: Centiloid_fSUVR_TOT_CORTMEAN}
  mr_json:
    file: 'OASIS3_MR_json'
    required: [label]
    columns: {label: label, manufacturer: Manufacturer, model: ManufacturersModelName, tesla: MagneticFieldStrength}
  pet_json:
    file: 'OASIS3_(AV1451L?_)?PET_json'
    required: [label]
    columns: {label: session_id, manufacturer: Manufacturer, model: ManufacturersModelName}
