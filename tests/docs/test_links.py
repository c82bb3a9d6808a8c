"""Links between the pages, and the pages that the code names."""

import re

import pytest
from support.manual import PAGES, anchors, name_of, relative_links
from support.program import ROOT

DOCS = ROOT / "docs"


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.is_file() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in relative_links(page) if not leads_somewhere(page, link)] == []


def test_a_broken_link_is_found():
    assert leads_somewhere(DOCS / "README.md", "usage.md#exit-codes")
    assert not leads_somewhere(DOCS / "README.md", "usage.md#no-such-heading")
    assert not leads_somewhere(DOCS / "README.md", "no-such-page.md")


def test_the_index_lists_every_page():
    listed = {link.partition("#")[0] for link in relative_links(DOCS / "README.md")}
    assert {page.name for page in DOCS.glob("*.md")} - listed == {"README.md"}


def test_the_pages_that_messages_and_comments_name_exist():
    folders = ("collectives", "configs", "deploy", "reporters", "scripts", "tool")
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    named = {name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text(errors="replace"))}
    assert named and {name for name in named if not (ROOT / name).is_file()} == set()
