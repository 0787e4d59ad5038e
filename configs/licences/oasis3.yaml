# A summary, not legal advice. Your signed agreement overrides it. The DUO codes are our reading.
id: oasis3
title: Open Access Series of Imaging Studies 3
studies: [oasis3]
duo: [GRU, US, NCU]
permissions:
  commercial: no
  redistribution: unknown
  share_models: unknown
  storage: [local]
  compute: [local]
acknowledgement: >-
  Data came from OASIS-3 (doi:10.1101/2019.12.13.19014902). Papers and derived algorithms must credit
  its investigators, its grants and Avid Radiopharmaceuticals as your agreement words it.
manuscript_review: >-
  If OASIS-3's AV45 or AV1451 scans were used, send manuscripts to Avid 30 days before submission.
notes: >-
  Based on an undated copy of the terms; the ban on commercial use is second-hand. Each user signs.
  Re-identification, face recognition and 3D rendering of faces are forbidden. Report use on request.
