"""Settings of quality control. None of them changes a stored volume."""

from pydantic import Field

from cingulum.records.settings import Settings


class QualitySettings(Settings):
    max_failure_share: float = Field(0.2, ge=0, le=1)
    """The job stops if more than this share of one cohort's MRI, or of its PET, fails.

    A scan that a person has accepted or rejected does not count as failed.
    """

    pilot: int | None = Field(None, ge=1)
    """Preprocess only this many imaged visits, spread across sites and diagnoses."""

    pilot_seed: int = Field(0, ge=0)
