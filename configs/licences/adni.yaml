# A summary, not legal advice. Your signed agreement overrides it. The DUO codes are our reading.
id: adni
title: Alzheimer's Disease Neuroimaging Initiative
studies: [adni]
duo: [GRU, US, PS, TS, RTN]
permissions:
  commercial: unknown
  redistribution: no
  share_models: unknown
  storage: [local]
  compute: [local]
acknowledgement: >-
  Data came from the Alzheimer's Disease Neuroimaging Initiative (ADNI, adni.loni.usc.edu). A paper
  must carry ADNI's group by-line, methods paragraph and funding text as your agreement words them,
  and the date of the download.
manuscript_review: Send manuscripts to ADNI's publications committee before submission.
notes: >-
  Based on part of the agreement and on second-hand accounts. Derived participant-level data is
  restricted like the original. Third-party AI tools without containment guarantees are banned.
  Access lapses without a yearly update.
