"""Self-contained HTML pages: they open offline, and users' text stays text."""

import base64
import io
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("cingulum.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template_name: str, **context: Any) -> str:
    """Fill a file of `templates/`. Every value is escaped, and a missing one is an error.

    Templates extend `base.html`, which has the blocks `title`, `style` (more CSS) and `body`. Its
    content policy allows no script, and no image that is not a data URI.
    """
    return _templates().get_template(template_name).render(**context)


def embed(figure: "Figure") -> str:
    """Return a figure as a data URI for `<img src>`.

    It is a PNG at twice the screen's resolution: the numbers behind an SVG can be read from it.
    """
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=160, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
