"""Opening a report in a real browser."""

import shutil
import subprocess
from html.parser import HTMLParser

import pytest

MARKUP = '</title><script>document.title="x"</script><i id="in">$\\x^$ 脳 & "'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text


def in_chromium(path, scratch):
    """Return the page as Chromium holds it, having checked that `MARKUP` stayed text there."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("needs Chromium on PATH")
    flags = "headless no-sandbox disable-gpu disable-quic no-first-run disable-sync dump-dom"
    flags += " disable-background-networking disable-component-update enable-logging=stderr"
    shown = subprocess.run(
        [
            browser,
            *(f"--{flag}" for flag in flags.split()),
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={scratch / 'profile'}",
            path.as_uri(),
        ],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=True,
    )
    page = Page(shown.stdout)
    # A breach of the content policy shows on the console, which the browser's own pages share.
    console = [line for line in shown.stderr.splitlines() if "CONSOLE" in line]
    breaches = [line for line in console if "source: chrome://" not in line]
    assert not breaches, breaches
    assert not [tag for tag, given in page.tags if tag == "script" or given.get("id") == "in"]
    links = [given["href"] for tag, given in page.tags if tag == "a"]
    assert {to[1:] for to in links if to[0] == "#"} <= {given.get("id") for _, given in page.tags}
    return page
