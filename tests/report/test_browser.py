import pytest

from support.browser import in_chromium


def test_the_browser_check_notices_a_page_that_needs_another_file(tmp_path):
    policy = """<meta http-equiv="Content-Security-Policy" content="default-src 'none'">"""
    (page := tmp_path / "page.html").write_text(f'{policy}<img src="plot.png">')
    with pytest.raises(AssertionError, match="Content Security Policy"):
        in_chromium(page, tmp_path)
