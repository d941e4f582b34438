"""Prints the events in a range of days, from iCalendar files or addresses."""
# /// script
# dependencies = ["recurring-ical-events"]
# ///

from __future__ import annotations

import argparse
import os
import sys
from datetime import date, datetime, time, timedelta
from pathlib import Path
from urllib.request import urlopen
from zoneinfo import ZoneInfo

try:
    import icalendar
    import recurring_ical_events
except ImportError:
    sys.exit("Run this with `uv run`, or in a virtual environment after `pip install recurring-ical-events`.")

MAX_BYTES = 64 << 20


def read(source: str) -> bytes:
    if "://" not in source:
        return Path(source).read_bytes()
    with urlopen(source.replace("webcal://", "https://", 1), timeout=60) as response:
        return bytes(response.read(MAX_BYTES))


def describe(event: icalendar.Event, zone: ZoneInfo | None) -> tuple[datetime, str]:
    """The event's start, to sort by, and its line."""
    start, end = event["DTSTART"].dt, event["DTEND"].dt
    if isinstance(start, datetime):
        start, end = (at.astimezone(zone) if at.tzinfo else at for at in (start, end))
        when = f"{start:%a %F %R}-" + end.strftime("%R" if end.date() == start.date() else "%F %R")
    else:
        last = end - timedelta(days=1)
        when = f"{start:%a %F} all day" + (f" until {last}" if last > start else "")
        start = datetime.combine(start, time())
    place = f" ({event['LOCATION']})" if event.get("LOCATION") else ""
    return start.replace(tzinfo=None), " ".join(f"{when} {event.get('SUMMARY', 'Busy')}{place}".split())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", default=os.environ.get("CALENDAR_URL", "").split())
    parser.add_argument("--start", type=date.fromisoformat)
    parser.add_argument("--days", type=int, default=1)
    parser.add_argument("--zone", type=ZoneInfo)
    args = parser.parse_args()
    if not args.sources:
        parser.error("give a file or an address, or set CALENDAR_URL")
    first = args.start or datetime.now(args.zone).date()
    days = (first, first + timedelta(days=args.days))
    span = [datetime.combine(day, time(), args.zone).astimezone(args.zone) for day in days]
    lines, failures = [], []
    for number, source in enumerate(args.sources, 1):
        try:
            calendar = icalendar.Calendar.from_ical(read(source).decode("utf-8-sig"))
            events = recurring_ical_events.of(calendar).between(*span)
            lines += [describe(event, args.zone) for event in events if event.get("STATUS") != "CANCELLED"]
        except (OSError, ValueError) as error:
            failures.append(f"calendar {number}: {str(error).replace(source, '…')[:200]}")
    if lines or not failures:
        print("\n".join(line for _, line in sorted(lines)) or "No events.")
    sys.exit("\n".join(failures) or None)


main()
