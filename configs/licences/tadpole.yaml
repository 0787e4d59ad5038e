# A summary, not legal advice. Your signed agreement overrides it. The DUO codes are our reading.
id: tadpole
title: TADPOLE challenge, whose data is ADNI's
under: adni
studies: [adni]
acknowledgement: The ADNI tables were prepared by the TADPOLE challenge.
