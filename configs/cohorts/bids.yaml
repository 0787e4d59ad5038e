# Our name for each column of participants.tsv and the sessions tables, and the names that it may
# have there. The first one present is read. Other columns are kept as the cohort's own.
amends: common
columns:
  subject: participant_id
  session: session_id
  date: [acq_time, examination_date, date]
  days: days
  site: site
  age: [age, age_bl]
  sex: [sex, gender]
  diagnosis: [diagnosis, dx]
  mmse: [MMSE, MMS]
  cdr: [cdr_global, cdr]
  amyloid: amyloid
  tau: tau
  neurodegeneration: neurodegeneration
codes:
  diagnosis: {-4: unknown}

# Patterns on a file's name, in which all punctuation counts as a space.
series:
  exclude: '\bce |\bpart (phase|real|imag)\b|\brec nac|early'
  avoid: ['\bacq \w*nd\b', '\bdesc crop\b']
