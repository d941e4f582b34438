"""An OTLP/HTTP collector that takes only what OpenTelemetry's own message types accept.

It prints its port, and then, once a trace's root has come, each span as `parent > name`.
"""

import base64
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span


def from_hex(fields: dict[str, Any]) -> dict[str, Any]:
    """OTLP writes ids in hex, where Protobuf's JSON has base64."""
    for name in fields.keys() & {"traceId", "spanId", "parentSpanId"}:
        fields[name] = base64.b64encode(bytes.fromhex(fields[name])).decode()
    return fields


def main() -> None:
    spans: list[Span] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            assert (self.path, self.headers["Content-Type"]) == ("/v1/traces", "application/json")
            assert self.headers["X-Team"] == "observers"
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])), object_hook=from_hex)
            for resource in ParseDict(body, ExportTraceServiceRequest()).resource_spans:
                spans.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        print(f"port {server.server_port}", flush=True)
        while all(span.parent_span_id for span in spans):
            server.handle_request()

    names = {span.span_id: span.name for span in spans}
    assert len(names) == len(spans) and len({span.trace_id for span in spans}) == 1
    for span in spans:
        assert (len(span.trace_id), len(span.span_id)) == (16, 8)
        assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
        print(f"{names.get(span.parent_span_id, 'root')} > {span.name}")


if __name__ == "__main__":
    main()
