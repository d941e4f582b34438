"""Prints how a page's visible text differs from the last time."""

from __future__ import annotations

import argparse
import difflib
import re
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.request import Request, urlopen

MAX_BYTES = 16 << 20
MAX_LINES = 200
INLINE = {"a", "b", "code", "em", "i", "small", "span", "strong", "sub", "sup", "td", "th"}


class Visible(HTMLParser):
    text = ""
    is_hidden = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.is_hidden = tag in ("script", "style")
        self.text += " " if tag in INLINE else "\n"

    def handle_endtag(self, tag: str) -> None:
        self.is_hidden = False

    def handle_data(self, data: str) -> None:
        self.text += "" if self.is_hidden else data.replace("\n", " ")


def fetch(url: str) -> list[str]:
    with urlopen(Request(url, headers={"User-Agent": "perennial-watch"}), timeout=30) as response:
        text = response.read(MAX_BYTES).decode(response.headers.get_content_charset("utf-8"), "replace")
        if response.headers.get_content_subtype() == "html":
            page = Visible()
            page.feed(text)
            page.close()
            text = page.text
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("state", type=Path)
    parser.add_argument("--match", default="", type=lambda pattern: re.compile(pattern, re.IGNORECASE))
    args = parser.parse_args()
    new = list(filter(args.match.search, fetch(args.url)))
    if args.state.exists():
        old = args.state.read_text("utf-8").splitlines()
        print("\n".join(list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:MAX_LINES]) or "Unchanged.")
    else:
        print(f"First look. Lines kept: {len(new)}", *new[:20], sep="\n")
    args.state.parent.mkdir(parents=True, exist_ok=True)
    args.state.write_text("\n".join(new), "utf-8")


try:
    main()
except (OSError, ValueError) as error:
    sys.exit(f"The page was not checked: {error}")
