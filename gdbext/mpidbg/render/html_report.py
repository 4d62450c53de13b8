"""One self-contained page, without scripts. Everything is folded, so its size hardly grows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import islice
from pathlib import Path

from ..model import Finding, Job, Rank
from ..phrases import called_from, counted, describe_site
from ..rankset import fold, name_ranks
from .crashes import crash_lines, setting_lines
from .findings import suppression_notes
from .listings import request_lines, stack_lines
from .memory import memory_section
from .terminal import printable
from .variables import difference_line, separating_heading
from .wait_picture import picture_lines

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_FINDINGS = 200
_MOST_STACK_LINES = 600
_MOST_GROUPS = 40
_RANKS_SHOWN_PER_GROUP = 4


def as_html(text: str) -> str:
    return escape(printable(text))


def _block(lines: Iterable[str]) -> str:
    return "<pre>" + "\n".join(as_html(line.rstrip()) for line in lines) + "</pre>"


def finding_html(finding: Finding) -> Iterator[str]:
    times = f", {finding.count} times" if finding.count > len(finding.ranks) else ""
    label = as_html(f"{finding.kind}, {name_ranks(finding.ranks)}{times}")
    yield f'<section class="finding {finding.severity}"><h3><b>{finding.severity}:</b>'
    yield f'{as_html(finding.message)} <span class="quiet">({label})</span></h3><table>'
    for role, site, detail in finding.locations:
        path = site.where.file if site.where and site.where.file else ""
        yield f'<tr><th>{as_html(role)}</th><td><span class="place" title="{as_html(path)}">'
        yield as_html(", ".join([describe_site(site), *called_from(site)])) + "</span>"
        if site.where and site.where.text:
            yield f"<code>{as_html(site.where.text)}</code>"
        yield f"<div>{as_html(detail)}</div></td></tr>"
    yield f"</table><p>{as_html(finding.advice)}</p>"
    if finding.variables:
        yield f"<p>{as_html(separating_heading(finding.variables))}</p>"
        yield _block(map(difference_line, finding.variables))
    yield "</section>"


def _requests(ranks: Sequence[Rank]) -> Iterator[str]:
    by_number = {rank.rank: rank for rank in ranks}
    lines = ((r.rank, frozenset(q.site.place for q in r.requests)) for r in ranks)
    groups = list(fold(lines).items())
    for places, numbers in groups[:_MOST_GROUPS]:
        total = sum(len(by_number[number].requests) for number in numbers)
        shown = numbers if len(ranks) <= _MOST_GROUPS else numbers[:_RANKS_SHOWN_PER_GROUP]
        if not places:
            yield f"<p>{as_html(name_ranks(numbers))}: none</p>"
            continue
        details = "<details open>" if len(groups) <= 4 else "<details>"
        yield f"{details}<summary>{as_html(name_ranks(numbers))}:"
        yield f"{counted(total, 'request')} from {counted(len(places), 'line')}</summary>"
        yield _block(request_lines(by_number[number] for number in shown))
        if len(shown) < len(numbers):
            others = counted(len(numbers) - len(shown), "more rank")
            yield f'<p class="quiet">and {others} alike</p>'
        yield "</details>"
    if len(groups) > _MOST_GROUPS:
        yield f'<p class="quiet">and {len(groups) - _MOST_GROUPS} more groups; --json has all</p>'


def _job(job: Job) -> Iterator[str]:
    libraries = sorted({rank.library for rank in job.ranks if rank.library})
    summary = ", ".join([counted(len(job.ranks), "rank"), *libraries])
    yield f'<p class="quiet">{as_html(summary)}</p>'
    yield "<h2>Findings</h2>"
    if not job.findings:
        yield "<p>None.</p>"
    for finding in job.findings[:_MOST_FINDINGS]:
        yield from finding_html(finding)
    if len(job.findings) > _MOST_FINDINGS:
        yield f"<p>and {len(job.findings) - _MOST_FINDINGS} more; --json has them all</p>"
    if groups := job.picture():
        yield '<h2>Who waits for whom</h2><p class="quiet">An arrow leads to the ranks that are'
        yield 'waited for. A red border marks the root of a deadlock.</p><div class="graph">'
        yield from picture_lines(groups)
        yield "</div>"
    if crashes := list(crash_lines(job.ranks)):
        yield "<h2>Crashes</h2>" + _block(crashes)
    if memory := memory_section(job.ranks):
        yield "<h2>Memory</h2>" + _block(memory)
    stacks = list(islice(stack_lines(job.ranks), _MOST_STACK_LINES + 1))
    if len(stacks) > _MOST_STACK_LINES:
        stacks[_MOST_STACK_LINES:] = ["..."]
    yield "<h2>Stacks, outermost frame first</h2>" + _block(stacks)
    yield "<h2>Pending requests</h2>"
    yield from _requests(job.ranks)
    if job.setting:
        yield "<h2>Setting</h2>" + _block(setting_lines(job.setting))


def page_of(body: Iterable[str], notes: Iterable[str]) -> Iterator[str]:
    style = Path(__file__).with_name("page.css").read_text()
    yield '<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
    yield f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
    yield '<meta name="viewport" content="width=device-width">\n'
    yield f"<title>mpidbg report</title>\n<style>\n{style}</style>\n<h1>mpidbg report</h1>\n"
    yield from (f"{line}\n" for line in body)
    if every_note := dict.fromkeys(notes):
        yield "<h2>Notes</h2>\n"
        yield from (f"<p>{as_html(note)}</p>\n" for note in every_note)
    yield "</html>\n"


def page_chunks(jobs: Sequence[Job], notes: Sequence[str] = ()) -> Iterator[str]:
    known = suppression_notes(found for job in jobs for found in job.suppressed)
    every_note = [*known, *(note for job in jobs for note in job.notes), *notes]
    return page_of((line for job in jobs for line in _job(job)), every_note)
