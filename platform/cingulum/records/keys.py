"""Keys that name a result after its inputs."""

import hashlib
import json
from typing import Any

from pydantic_core import to_jsonable_python


def content_key(*parts: Any) -> str:
    """Return 20 hex digits that change whenever a part does.

    Parts are JSON values or settings. Pass sets as sorted lists: their own order is not stable.
    """
    text = json.dumps(to_jsonable_python(parts), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:20]
