"""Reads a daemon's OpenAPI document and metrics with their usual parsers.

Usage: documents.py URL TOKEN

It prints each sample as `name{label=value,...} number`.
"""

import json
import sys
import urllib.request

from openapi_spec_validator import validate
from prometheus_client.openmetrics.parser import text_string_to_metric_families


def fetch(url: str, token: str) -> str:
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
    with urllib.request.urlopen(request, timeout=60) as response:
        return str(response.read().decode())


def main(url: str, token: str) -> None:
    validate(json.loads(fetch(f"{url}/openapi.json", token)))
    for family in text_string_to_metric_families(fetch(f"{url}/metrics", token)):  # type: ignore[no-untyped-call]
        for sample in family.samples:
            labels = ",".join(f"{name}={value}" for name, value in sample.labels.items())
            print(f"{sample.name}{{{labels}}} {sample.value}")


if __name__ == "__main__":
    main(*sys.argv[1:])
