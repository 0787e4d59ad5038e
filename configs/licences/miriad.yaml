# A summary, not legal advice. Your signed agreement overrides it. The DUO codes are our reading.
id: miriad
title: Minimal Interval Resonance Imaging in Alzheimer's Disease
studies: [miriad]
duo: [GRU, US]
training: no
permissions:
  commercial: unknown
  redistribution: no
  share_models: unknown
  storage: [local]
  compute: [local]
acknowledgement: >-
  Data came from MIRIAD (doi:10.1016/j.neuroimage.2012.12.044). Papers and derived work must credit
  its funders as your agreement words it.
manuscript_review: Send MIRIAD a copy of each accepted manuscript.
notes: >-
  Based on second-hand accounts. Redistribution needs prior agreement, and re-identification is
  forbidden. The bar on training is Cingulum's rule, not MIRIAD's: it keeps the retest set unseen.
