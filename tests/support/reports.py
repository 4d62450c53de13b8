"""Holds JSON reports against the published schema."""

import json
from functools import cache

from tests.support.machine import ROOT

SCHEMA_FILE = ROOT / "docs/report.schema.json"
_LONGEST_LIST = 70  # a little more than a thread's history


@cache
def validator():
    from jsonschema import Draft202012Validator

    return Draft202012Validator(json.loads(SCHEMA_FILE.read_text()))


def _shortened(value):
    if isinstance(value, dict):
        return {key: _shortened(inner) for key, inner in value.items()}
    return list(map(_shortened, value[:_LONGEST_LIST])) if isinstance(value, list) else value


def assert_valid(report):
    """Only the start of each list is checked, since a report may have a million requests."""
    validator().validate(_shortened(report))
