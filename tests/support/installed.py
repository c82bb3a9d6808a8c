"""Checks of an installed copy, however it was installed."""

import re

_LINK = re.compile(r"\]\((?!\w+:|#)([^)#]+)")


def broken_links(folder):
    """The relative links of the folder's Markdown pages that lead nowhere."""
    links = [(page, target) for page in folder.rglob("*.md") for target in _LINK.findall(page.read_text())]
    assert links, f"no links in {folder}"
    return [f"{page.relative_to(folder)}: {target}" for page, target in links if not (page.parent / target).exists()]
