"""Take the manual's picture of a report: its first screen, above its linked plots and table.

python tools/screenshot.py kidney/report.html docs/report.png
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

HIDDEN = """
main > :not(#genes), #genes > :not(#explorer), #explorer > .hint, figcaption,
#gene-table tr:nth-child(n + 6) { display: none }
body { padding-bottom: 1rem }
.plot { outline: none }
"""

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1080, "height": 600})
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    page.add_style_tag(content=HIDDEN)
    page.locator("#figure-ma .plot[role]").press("ArrowRight")
    page.screenshot(path=sys.argv[2], full_page=True)
