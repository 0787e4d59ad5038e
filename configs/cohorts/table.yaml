# Our name for each column, and the names that it may have in a table. The first present is used.
amends: common
columns:
  subject: [subject, subject_id, participant_id]
  person: person
  date: [date, visit_date]
  days: days
  site: site
  scanner: scanner
  pet_scanner: pet_scanner
  age: age
  sex: [sex, gender]
  diagnosis: [diagnosis, dx]
  mri: mri
  mask: mask
  pet: pet
  tracer: tracer
  space: space
  suvr: suvr
  amyloid: amyloid
  tau: tau
  neurodegeneration: neurodegeneration
  event: event
  months_to_event: months_to_event
  censored_by: censored_by
  months_to_last_mci: months_to_last_mci
