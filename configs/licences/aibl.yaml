# A summary, not legal advice. Your signed agreement overrides it. The DUO codes are our reading.
id: aibl
title: Australian Imaging, Biomarker and Lifestyle study
studies: [aibl]
duo: [HMB, US, PS, IS, NCU]
permissions:
  commercial: no
  redistribution: no
  share_models: unknown
  storage: [local]
  compute: [local]
acknowledgement: >-
  Data came from the Australian Imaging, Biomarker and Lifestyle study (AIBL). A paper must name the
  source and carry the CSIRO statement as your agreement words it.
manuscript_review: Send manuscripts and abstracts to AIBL's Management Committee before submission.
notes: >-
  Based on part of the agreement and on second-hand accounts; the ban on commercial use is
  unverified. Declare your staff and planned analyses to AIBL.
