"""Typesetting tables with a real LaTeX."""

import shutil
import subprocess

import pytest

# The default fonts have no Chinese, which is the document's business and not the table's.
_START = r"""\documentclass{article}\usepackage{booktabs,graphicx}
\DeclareUnicodeCharacter{8133}{?}
\begin{document}
"""


def typeset(body, folder):
    """Return the log of a run without errors."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    (folder / "paper.tex").write_text(f"{_START}{body}\\end{{document}}\n")
    command = ["pdflatex", "-no-shell-escape", "-interaction=batchmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120, check=False)
    log = (folder / "paper.log").read_text(errors="replace")
    assert done.returncode == 0, log[-1500:]
    return log
