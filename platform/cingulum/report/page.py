"""Self-contained HTML pages: they open offline, and users' text stays text."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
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
    return data_uri(buffer.getvalue(), "image/png")


def embed_svg(figure: "Figure") -> str:
    """Return a figure that was drawn within `text_as_text`, and whose every point may be shared."""
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return data_uri(buffer.getvalue(), "image/svg+xml")


@contextmanager
def text_as_text() -> Iterator[None]:
    """Let figures hold users' names: `$` starts no formula, and the reader's fonts set an SVG."""
    import matplotlib

    style: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "cingulum"}
    style |= {"font.size": 9, "axes.titlesize": 10}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
