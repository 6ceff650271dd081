"""The listings of docs/architecture.md are what Tenon gives today."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def assert_is_excerpt(excerpt, path):
    """Its lines must be lines of the file, in order. Indentation aside, only `...` may stand for other text."""
    lines = (line.strip() for line in path.read_text("utf-8").splitlines())
    for wanted in (line.strip() for line in excerpt.splitlines()):
        pattern = re.escape(wanted).replace(re.escape("..."), ".*")
        if wanted not in ("", "..."):
            assert any(re.fullmatch(pattern, line) for line in lines), f"{path.name} no longer has: {wanted}"


def test_the_listings_are_excerpts(follow_page, tmp_path):
    assert follow_page("architecture.md") == 4
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    listings = re.findall(r"From `(\S+)`:\n\n```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert len(listings) == 5
    for name, excerpt in listings:
        assert_is_excerpt(excerpt, (ROOT if name.startswith("compiler/") else tmp_path) / name)
