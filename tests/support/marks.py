"""Programs with many mistakes, whose comments say what must be found on each line."""

import re

from tests.support.programs import at, place, source

_MARK = re.compile(r"// finds ([\w-]+) ([\w-]+)(?: (\w+))?")


def assert_finds_the_marked(outcome, name):
    """`// finds KIND VARIANT [MARKER]` is on a finding's first line, and MARKER on its second."""
    lines = enumerate(source(name).read_text().splitlines(), 1)
    marks = {f"{name}:{n}": mark.groups() for n, line in lines if (mark := _MARK.search(line))}
    found = {place(one["locations"][0]): one for one in outcome.findings}
    assert (len(outcome.findings), found.keys()) == (len(marks), marks.keys()), outcome.stderr
    for line, (kind, variant, second) in marks.items():
        finding = found[line]
        assert (finding["kind"], finding.get("variant") or "plain") == (kind, variant), line
        assert not second or place(finding["locations"][1]) == at(name, second), line
