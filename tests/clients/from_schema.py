"""A control client that knows only the published schema, and checks every frame against it.

Usage: from_schema.py SCHEMA_FILE WS_URL TOKEN

It drives a turn, approves what it is asked, and drops its connection after every second event.
It prints the turn's answer.
"""

import json
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator
from websockets.sync.client import ClientConnection, connect

SESSION = "from-schema"


class Connection:
    def __init__(self, wire: ClientConnection, schema: dict[str, Any]) -> None:
        self.wire = wire
        self.last_id = 0
        self.sent, self.received = (
            Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": schema["$defs"]})
            for name in ("ClientFrame", "ServerFrame")
        )

    def replies(self, request: object, key: str | None = None) -> Iterator[Any]:
        self.last_id += 1
        frame = {"id": self.last_id, "key": key, "request": request}
        self.sent.validate(frame)
        self.wire.send(json.dumps(frame))
        while True:
            answer = json.loads(self.wire.recv(timeout=60))
            self.received.validate(answer)
            assert answer["id"] == frame["id"] and "refusal" not in answer["reply"], answer
            yield answer["reply"]

    def ask(self, request: object, key: str | None = None) -> Any:
        return next(self.replies(request, key))["response"]


def main(schema_file: str, url: str, token: str) -> None:
    schema = json.loads(Path(schema_file).read_text())
    Draft202012Validator.check_schema(schema)

    @contextmanager
    def doomed_connection() -> Iterator[Connection]:
        with connect(url, proxy=None) as wire:
            connection = Connection(wire, schema)
            assert connection.ask({"hello": {"token": token}})["welcome"]["protocol"] == 1
            yield connection
            wire.socket.shutdown(socket.SHUT_RDWR)

    prompt = {"content": {"text": "tidy up"}, "terms": {"attendance": "present"}}
    seen: list[Any] = []

    def events(kind: str) -> list[Any]:
        return [entry["event"][kind] for entry in seen if kind in entry["event"]]

    while not events("ended"):
        with doomed_connection() as connection:
            # It never learns whether its inputs arrived, so it sends them all again.
            connection.ask({"say": {"session": SESSION, "prompt": prompt}}, key="the-prompt")
            for asked in events("asked"):
                question = asked["question"]["id"]
                body = {"answer": {"question": question, "answer": {"approve": "once"}}}
                connection.ask({"submit": {"session": SESSION, "body": body}}, key=question)
            before = len(seen)
            after = seen[-1]["seq"] if seen else 0
            for reply in connection.replies({"follow": {"session": SESSION, "after": after}}):
                if entry := reply["update"].get("event"):
                    seen.append(entry)
                    if len(seen) == before + 2 or "asked" in entry["event"] or "ended" in entry["event"]:
                        break

    with doomed_connection() as connection:
        journal = connection.ask({"events": {"session": SESSION}})["events"]
    assert seen == journal[: len(seen)], (seen, journal)
    assert (len(events("began")), len(events("asked"))) == (1, 1)
    print(events("ended")[0]["text"])


if __name__ == "__main__":
    main(*sys.argv[1:])
