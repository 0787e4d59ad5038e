"""Where the job files and configuration pieces that come with Cingulum lie."""

from pathlib import Path


def shipped(relative: str) -> Path:
    """Return a path under `jobs/` or `configs/`, in an installed wheel or in a checkout."""
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "shipped"
    return (in_wheel if in_wheel.is_dir() else package.parents[1]) / relative
