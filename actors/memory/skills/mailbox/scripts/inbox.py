"""Lists and reads mail over IMAP. Folders are opened read-only."""

from __future__ import annotations

import argparse
import email
import email.policy
import html
import imaplib
import os
import re
import ssl
import sys
from datetime import date, timedelta
from email.message import EmailMessage
from typing import Any

MAX_BODY = 20_000


def checked(answer: tuple[str, list[Any]]) -> list[Any]:
    status, data = answer
    if status != "OK":
        sys.exit(f"The server refused: {data}")
    return data


def quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", " ".join(text.split())) + '"'


def fetch(server: imaplib.IMAP4, uid: str, part: str) -> EmailMessage:
    parts = [
        item for item in checked(server.uid("FETCH", uid, f"(BODY.PEEK[{part}])")) if isinstance(item, tuple)
    ]
    if not parts:
        sys.exit(f"There is no message {uid} in this folder.")
    return email.message_from_bytes(parts[0][1], policy=email.policy.default)


def show_list(server: imaplib.IMAP4, args: argparse.Namespace) -> None:
    terms = ["SINCE", (date.today() - timedelta(days=args.days)).strftime("%d-%b-%Y")]
    terms += ["UNSEEN"] if args.unread else []
    terms += ["FROM", quoted(args.sender)] if args.sender else []
    if args.text:
        server.literal = args.text.encode()
        terms = ["CHARSET", "UTF-8", *terms, "TEXT"]
    uids = (checked(server.uid("SEARCH", *terms))[0] or b"").decode().split()
    for uid in uids[::-1][: args.limit]:
        head = fetch(server, uid, "HEADER.FIELDS (DATE FROM SUBJECT)")
        print(uid, head["date"], head["from"], head["subject"], sep=" | ")
    print(f"Matching: {len(uids)}")


def show_message(server: imaplib.IMAP4, args: argparse.Namespace) -> None:
    message = fetch(server, str(args.uid), "")
    for name in ("From", "To", "Cc", "Date", "Subject"):
        if message[name]:
            print(f"{name}: {message[name]}")
    for attachment in message.iter_attachments():
        print("Attachment:", attachment.get_filename())
    body = message.get_body(("plain", "html"))
    text = body.get_content() if body is not None else ""
    if body is not None and body.get_content_subtype() == "html":
        text = " ".join(html.unescape(re.sub(r"(?is)<(style|script).*?</\1>|<[^>]*>", " ", text)).split())
    print("\n" + text[:MAX_BODY] + ("\n[cut]" if len(text) > MAX_BODY else ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["list", "read", "folders"])
    parser.add_argument("uid", nargs="?", type=int)
    parser.add_argument("--folder", default="INBOX")
    parser.add_argument("--unread", action="store_true")
    parser.add_argument("--sender")
    parser.add_argument("--text")
    parser.add_argument("--days", type=int, default=7)
    parser.add_argument("--limit", type=int, default=30)
    args = parser.parse_args()
    if args.action == "read" and args.uid is None:
        parser.error("read needs a message's number, from list")
    if missing := [name for name in ("IMAP_HOST", "IMAP_USER", "IMAP_PASSWORD") if not os.environ.get(name)]:
        sys.exit(f"Not set: {', '.join(missing)}")
    host, _, port = os.environ["IMAP_HOST"].partition(":")
    with imaplib.IMAP4_SSL(
        host, int(port or 993), ssl_context=ssl.create_default_context(), timeout=60
    ) as server:
        server.login(os.environ["IMAP_USER"], os.environ["IMAP_PASSWORD"])
        if args.action == "folders":
            print(*(line.decode() for line in checked(server.list())), sep="\n")
            return
        checked(server.select(quoted(args.folder), readonly=True))
        (show_list if args.action == "list" else show_message)(server, args)


try:
    main()
except (OSError, imaplib.IMAP4.error) as error:
    sys.exit(f"IMAP failed: {error}")
