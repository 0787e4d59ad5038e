# The paper's own choice wherever Cingulum's default is another. Misprints stay corrected.
harmonise: {histogram_pet: true, protect_disease: false}
network: {centre: false}
pretrain:
  gap_months: null
  weights: {site: 0.1}
  site_term: adversary
  site_knows_diagnosis: false
  warmup: 0
  clip: null
  pet: {intensity: 0.1}
finetune:
  heads_read: embeddings
  projection_rate: 1
  pet_dropout: 0
  warmup: 0
  clip: null
  pet: {intensity: 0.1}
