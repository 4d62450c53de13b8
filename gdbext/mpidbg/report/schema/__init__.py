"""The format of the JSON report. Nothing outside this package spells its keys.

The writer, the reader, docs/report.schema.json and the tables of docs/json.md all come from this
declaration, which starts at `document.REPORT`.

Users' scripts read these keys, and every later release opens today's reports. So a key may be
added, but never renamed or removed. When a field of the model is renamed, change only the second
argument of its Key. To add a key, declare it with `always=False` and a default, give it a value in
tests/reports/every_key.json, and run scripts/make_docs.py.
"""
