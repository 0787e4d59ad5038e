# The paper's own choice wherever Cingulum's default is another. Misprints stay corrected.
harmonise: {histogram_pet: true, protect_disease: false}
network: {centre: false}
pretrain:
  gap_months: null
  # The paper gives no weights, and a range for the temperature. These stand for its choice, and
  # keep a study's row from taking the searched ones.
  weights: {intra: 1, cross: 1, byol: 0.5, long: 0.5, long_cross: 0.1, site: 0.1}
  temperature: 0.1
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
