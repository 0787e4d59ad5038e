"""Settings of harmonisation."""

from cingulum.records.settings import Settings
from cingulum.records.visits import Modality

VERSION = 1  # raise it whenever the same scans and settings would give another harmoniser


class HarmoniseSettings(Settings):
    """Three steps with a switch each. The paper has `histogram_pet` on, `protect_disease` off."""

    tracer_scales: bool = True
    histogram: bool = True
    histogram_pet: bool = False  # gives every PET the same amyloid load; needs `histogram`
    combat: bool = True
    protect_disease: bool = True  # fit ComBat with diagnosis and, for PET, amyloid status
    adapt_unseen: bool = False  # estimate an unseen scanner's shift from its own unlabelled scans

    def matches_histogram(self, modality: Modality) -> bool:
        return self.histogram and (modality == "mri" or self.histogram_pet)
