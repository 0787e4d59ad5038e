# The weights of Eq. 13 for the default tasks, and how fine-tuning learns. All trials share one
# pretraining. The diagnosis weight stays fixed, since AdamW is all but blind to the loss's scale.
search:
  space:
    finetune.weights.conversion: {low: 0.1, high: 10, log: true}
    finetune.distillation: {low: 0.05, high: 5, log: true}
    finetune.learning_rate: {low: 3.0e-5, high: 3.0e-3, log: true}
    finetune.pet_dropout: {low: 0.1, high: 0.6}
