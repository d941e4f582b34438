"""Prints the recent items of RSS and Atom feeds."""

from __future__ import annotations

import argparse
import html
import re
import sys
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import Request, urlopen
from xml.etree import ElementTree

MAX_BYTES = 16 << 20


def read(source: str) -> bytes:
    if "://" not in source:
        return Path(source).read_bytes()
    with urlopen(Request(source, headers={"User-Agent": "perennial-feeds"}), timeout=30) as response:
        return bytes(response.read(MAX_BYTES))


def field(item: ElementTree.Element, *names: str) -> str:
    found = (element for name in names for element in item.findall("{*}" + name))
    text = next(filter(None, ("".join(element.itertext()).strip() for element in found)), "")
    return " ".join(html.unescape(re.sub(r"</?[a-zA-Z][^>]*>", " ", text)).split())


def published(item: ElementTree.Element) -> datetime | None:
    text = field(item, "pubDate", "published", "updated", "date")
    parsers: list[Callable[[str], datetime]] = [
        parsedate_to_datetime,
        lambda text: datetime.fromisoformat(text.replace("Z", "+00:00")),
    ]
    for parse in parsers:
        try:
            at = parse(text)
            return at if at.tzinfo else at.replace(tzinfo=timezone.utc)
        except (TypeError, ValueError):
            continue
    return None


def link(item: ElementTree.Element, source: str) -> str:
    links = (
        link.get("href") for link in item.findall("{*}link") if link.get("rel", "alternate") == "alternate"
    )
    return urljoin(source, next(filter(None, links), None) or field(item, "link"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--hours", type=float, help="only items this recent, and those without a date")
    parser.add_argument("--limit", type=int, default=15, help="items from each feed")
    parser.add_argument("--seen", type=Path, help="a file that remembers what was printed")
    args = parser.parse_args()
    since = args.hours and datetime.now(timezone.utc) - timedelta(hours=args.hours)
    seen = set(args.seen.read_text("utf-8").splitlines()) if args.seen and args.seen.exists() else set()
    shown, failures = [], []
    for source in args.sources:
        try:
            feed = ElementTree.fromstring(read(source).lstrip())
            if feed.tag.rpartition("}")[2] not in ("rss", "feed", "RDF"):
                raise ValueError("this is not an RSS or Atom feed")
        except (OSError, ValueError, ElementTree.ParseError) as error:
            failures.append(f"{source}: {error}")
            continue
        items = feed.findall(".//{*}item") + feed.findall(".//{*}entry")
        dated = [(published(item), item) for item in items]
        dated.sort(key=lambda pair: pair[0].timestamp() if pair[0] else 0, reverse=True)
        for at, item in dated[: args.limit]:
            key = f"{source} {field(item, 'guid', 'id') or link(item, source) + field(item, 'title')}"
            if key not in seen and not (since and at and at < since):
                shown.append(key)
                print(f"{at.astimezone():%F %R}" if at else "undated", field(item, "title"))
                print(f"  {link(item, source)}\n  {field(item, 'description', 'summary', 'content')[:300]}")
    if args.seen:
        with args.seen.open("a", encoding="utf-8") as file:
            file.writelines(key + "\n" for key in shown)
    if not shown and not failures:
        print("Nothing new.")
    sys.exit("\n".join(failures) or None)


main()
