"""What MkDocs does to the pages, so that they read well both as Markdown and as a site."""

import re
from pathlib import Path

CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
# The site holds only docs/, so a link to a page beside that folder becomes the page's name.
OUTSIDE = re.compile(r"\[([^\]]*)\]\((?:\.\./)*(CONTRIBUTING\.md|README\.md)[^)]*\)")


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "changelog.md":
        markdown = CHANGELOG.read_text("utf-8").replace("](docs/", "](")
    return OUTSIDE.sub(r"\1 (in the source folder's `\2`)", markdown)
