"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict

LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"  # the name or value of a node's label


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys, so a typing error never passes for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
