"""Self-supervised learning on brain MRI and PET."""
