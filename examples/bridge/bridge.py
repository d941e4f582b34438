#!/usr/bin/env python3
"""A bridge channel for Perennial, with nothing but the standard library.

It carries text to and from a Telegram bot, as a pattern for any platform with an HTTP API: replace
`call`, `receive` and `send`, and keep the rest. docs/channels.md describes the lines that it writes.

    [channels.bridge-demo]
    command = ["python3", "/path/to/bridge.py"]
    env = { BOT_TOKEN = "${DEMO_BOT_TOKEN}" }
    owners = ["12345"]
"""

import json
import os
import queue
import sys
import threading
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any

API = f"{os.environ.get('API_URL', 'https://api.telegram.org')}/bot{os.environ['BOT_TOKEN']}"
POLL_SECONDS = int(os.environ.get("POLL_SECONDS", "30"))

acks: queue.Queue[str] = queue.Queue()
writing = threading.Lock()


class Refused(Exception):
    def __init__(self, answer: dict[str, Any]) -> None:
        super().__init__(answer.get("description", "refused"))
        self.retry_after = answer.get("parameters", {}).get("retry_after")


def write(kind: str, **fields: Any) -> None:
    with writing:
        print(json.dumps({"type": kind, **fields}), flush=True)


def call(method: str, **fields: Any) -> Any:
    request = urllib.request.Request(
        f"{API}/{method}", json.dumps(fields).encode(), {"Content-Type": "application/json"}
    )
    try:
        with urllib.request.urlopen(request, timeout=POLL_SECONDS + 10) as response:
            return json.load(response)["result"]
    except urllib.error.HTTPError as error:
        if error.code >= 500:
            raise
        raise Refused(json.load(error)) from None


def receive() -> None:
    me, offset = call("getMe"), 0
    write("ready")
    while True:
        for update in call("getUpdates", offset=offset, timeout=POLL_SECONDS):
            message = update.get("message", {})
            if "text" in message and "from" in message:
                write(
                    "message",
                    id=str(message["message_id"]),
                    chat=str(message["chat"]["id"]),
                    sender=str(message["from"]["id"]),
                    name=message["from"]["first_name"],
                    bot=message["from"]["is_bot"],
                    text=message["text"],
                    group=message["chat"]["type"] != "private",
                    mentioned=f"@{me['username']}".lower() in message["text"].lower().split(),
                )
                # The platform may forget a message only once Perennial has it on disk.
                acks.get()
            offset = update["update_id"] + 1


def send(order: dict[str, Any]) -> None:
    if "text" not in order:
        write("failed", id=order["id"], error="this bridge carries only text")
        return
    try:
        call("sendMessage", chat_id=int(order["chat"]), text=order["text"])
    except Refused as refusal:
        write("failed", id=order["id"], error=str(refusal), retry_after=refusal.retry_after)
        return
    except ValueError:
        write("failed", id=order["id"], error="a chat's address is a number")
        return
    write("sent", id=order["id"])


def in_background(work: Callable[..., None], *arguments: Any) -> None:
    """Any other trouble ends the program. Perennial starts it again, and repeats what had no receipt."""

    def run() -> None:
        try:
            work(*arguments)
        except Exception as error:  # noqa: BLE001
            write("error", error=str(error))
            os._exit(1)

    threading.Thread(target=run, daemon=True).start()


in_background(receive)
for line in sys.stdin.buffer:
    order = json.loads(line)
    if order["type"] == "ack":
        acks.put(order["id"])
    elif order["type"] == "ping":
        write("pong")
    elif order["type"] == "send":
        in_background(send, order)
# Perennial has gone, and so must this program.
os._exit(0)
