# A summary, not legal advice. Your signed agreement overrides it. The DUO codes are our reading.
id: biofinder
title: Swedish BioFINDER study
studies: [biofinder]
duo: [HMB, US, PS, IS, NPUNCU, IRB, GS]
permissions:
  commercial: no
  redistribution: unknown
  share_models: unknown
acknowledgement: >-
  Data came from the Swedish BioFINDER study. Credit it as your transfer agreement words it.
notes: >-
  No public agreement was found. Access is arranged case by case for qualified academics, under the
  GDPR, Swedish ethics decisions and a transfer agreement. A grant must name the ethics approval and
  the places of storage and compute.
