id: open
title: No restrictions, as for synthetic or public-domain data
duo: [NRES]
needs_grant: no
permissions:
  commercial: yes
  redistribution: yes
  share_models: yes
  storage: [any]
  compute: [any]
