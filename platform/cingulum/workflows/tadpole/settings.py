"""Whose future a study forecasts, and from when."""

from pydantic import Field

from cingulum.records.settings import Settings


class TadpoleSettings(Settings):
    cohort: str = "tadpole"  # holds the clinical visits, before and after the forecast date
    # None: the challenge's date, 1 January 2018. Else this long after each person's first visit.
    after_months: float | None = Field(None, gt=12, le=1200)
