"""Settings of the synthetic cohort."""

from pydantic import Field

from cingulum.records.settings import Settings

VERSION = 1  # raise it whenever the same settings would give other files


class SyntheticSettings(Settings):
    """A larger `subjects` adds people and changes none. Another `seed` gives other people.

    Sites are numbered from `first_site`, and a number is the same scanner under every seed. A
    cohort whose numbers follow another's therefore comes from scanners that the other never used.
    """

    subjects: int = Field(80, ge=1, le=100_000)
    voxel_mm: float = Field(6.0, ge=1, le=8)
    seed: int = Field(0, ge=0)
    sites: int = Field(4, ge=1, le=1000)
    first_site: int = Field(1, ge=1)
    clinical: bool = False  # adds columns to the table, and changes no scan
