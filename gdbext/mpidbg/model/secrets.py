"""Takes passwords and the values of environment variables out of a program's texts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote

WITHHELD = "(withheld)"
_SHORTEST = 4  # of a value that its name calls a secret
_SHORTEST_OTHER = 6
_TELLING = 8  # characters, from which the start of a value gives it away
_UNMISTAKABLE = 12  # characters, from which a value is no word and no part of one

# Only the settings that are known to steer a run have their values listed.
_STEERING = re.compile(
    r"(OMPI_MCA|PRTE_MCA|MPIR_CVAR|MPICH|I_MPI|MV2|UCX|FI|PSM\d?|G?OMP|KMP|MKL|OPENBLAS|MALLOC"
    r"|GFORTRAN|FOR|MPIDBG)_\w+|LD_(LIBRARY_PATH|PRELOAD)|GLIBC_TUNABLES|(PYTHON)?PATH|LANG|LC_\w+"
    r"|LOADEDMODULES|CUDA_VISIBLE_DEVICES|SLURM_(JOB_ID|STEP_ID|JOB_NODELIST|NTASKS|MEM_PER_\w+)"
)
# What launchers, batch systems and shells set: the program's name and arguments, hosts, the user.
_AMBIENT = re.compile(
    r"(OMPI|OPAL|PRTE|PMIX?|HYDRA|MPI|SLURMD?|PBS|LSB|PALS|FLUX|XDG|CONDA|LMOD)_\w+|_|USER|LOGNAME"
    r"|HOST(NAME)?|SHELL|(COLOR)?TERM|LANGUAGE|TZ|EDITOR|PAGER|CC|CXX|FC|[A-Z]*SAN_OPTIONS"
)
_SECRET_NAME = re.compile(
    "key|token|secret|passw|passphrase|(?<![a-z])pass(?![a-z])|_pwd?$|cred|auth|cookie|jwt|uuid"
    "|_ur[il]|proxy|precondition|signature|^sig$",
    re.IGNORECASE,
)
# In a program, a `key` or a `token` is more often an index or a word. These leave no doubt.
_CREDENTIAL_NAME = re.compile(
    r"secret|passw|pass_?phrase|credential|(?<![a-z])(pw|creds)(?![a-z])|_pwd\b"
    r"|(api|access|private|auth)[_-]?(key|token)",
    re.IGNORECASE,
)
_RANDOM = re.compile(r"(?!.*://).*?(?=\S*\d)(?=\S*[a-zA-Z])\S{12}")
_STRING = r"""(?:"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?)"""
_PRINTED = re.compile(rf"({_STRING}(?=: )|\w+(?= ?=))|({_STRING})|\w+|[][(){{}},]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eEdD][-+]?\d+)?")
_FILE = re.compile(r"(~|\.\.?)/.*|[\w.-]+(/[\w.-]+)*\.[a-z]\w{0,4}|(/[a-z][a-z\d_.-]*)+/?")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_TRUTH = re.compile("true|false|none|null|auto|default|(en|dis)abled?", re.IGNORECASE)
# Up to the last @, since passwords are not always escaped. gdb may have cut it before that.
_URL_PASSWORD = re.compile(
    r"""(://[^\s/:"'\[]*:)(?!\d+(?:/|["']?(?:\.\.\.|$)))"""
    r"""([^\s"']+(?=@)|[^\s"'@]+?(?=["']\.\.\.|\.\.\.$))"""
)
_URL_TOKEN = re.compile(r"(?<=://)(?=[a-z_.-]*[A-Z\d])[\w.-]{20,}(?=@|:[^\s/]*@)")  # as the user
_ASSIGNMENT = re.compile(r"""(\w+) ?= ?["']?([^\s,;&"']+)""")
_PARAMETER = re.compile(r"""(?<=[?&;])([\w-]+)=([^\s&;"']+)""")
_PLACEHOLDER = re.compile(r"\$\w+|\$?\{[^{}]*\}|%(\(\w+\))?s")
# How gdb writes a run of one character within a string.
_REPEATS = re.compile(r"""(["'], )?'([^'\\])' <repeats (\d{1,4}) times>(, ["'])?""")
_CUT = re.compile(r"""$|["']|\.\.\.|\\000""")


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def is_credential_name(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name))


def is_listed(name: str) -> bool:
    """Whether a report shows the value of this environment variable."""
    return bool(_STEERING.fullmatch(name)) and not is_secret_name(name)


def without_passwords(text: str) -> str:
    """Those in URLs, which need no environment to be recognised."""
    if "://" not in text:
        return text

    def password(match: re.Match[str]) -> str:
        return match[0] if _PLACEHOLDER.fullmatch(match[2]) else match[1] + WITHHELD

    def parameter(match: re.Match[str]) -> str:
        is_secret = is_secret_name(match[1]) and not _PLACEHOLDER.fullmatch(match[2])
        return f"{match[1]}={WITHHELD}" if is_secret else match[0]

    return _PARAMETER.sub(parameter, _URL_TOKEN.sub(WITHHELD, _URL_PASSWORD.sub(password, text)))


class _Secret(NamedTuple):
    spelling: str
    name: str
    is_word: bool  # so that it may also stand in a sentence by chance


def _is_path(value: str, is_named_secret: bool) -> bool:
    """A key in base64 may start with a slash too, but not with a folder that exists."""
    first = value.partition(":")[0]
    top = "/".join(first.split("/")[:2])
    if first.startswith("/") and os.path.exists(top):
        return True
    return not is_named_secret and bool(_FILE.fullmatch(first))


def _spellings(value: str) -> set[str]:
    """As it is, and as gdb, Python and URLs escape it."""
    data = os.fsencode(value)
    in_c = re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", r"\n").replace("\t", r"\t")
    in_octal = "".join(chr(b) if 31 < b < 127 else f"\\{b:03o}" for b in os.fsencode(in_c))
    escaped = {in_c, in_octal, value.replace("'", "''"), repr(value)[1:-1], repr(data)[2:-1]}
    spellings = {value, *escaped, quote(data), quote(data, safe=""), quote_plus(data)}
    return spellings | {" ".join(spelling.split()) for spelling in spellings}


def _private_parts(name: str, value: str) -> Iterator[str]:
    is_named = is_secret_name(name)
    if not is_named and (_STEERING.fullmatch(name) or _AMBIENT.fullmatch(name)):
        return
    if _TRUTH.fullmatch(value) or _is_path(value, is_named):
        return
    if _NUMBER.fullmatch(value) and not (is_named and len(value) >= _TELLING):
        return
    if len(value) >= (_SHORTEST if is_named else _SHORTEST_OTHER):
        yield value
    # A program may take it apart: "Bearer ...", the password of a URL, or "user=a password=b".
    passwords = [unquote(match[2]) for match in _URL_PASSWORD.finditer(value)]
    passwords += (part for key, part in _ASSIGNMENT.findall(value) if is_secret_name(key))
    passwords += _URL_TOKEN.findall(value)
    yield from (password for password in passwords if len(password) >= _SHORTEST_OTHER)
    if is_named:
        yield from (p for p in re.findall(r"[^\s,;:=]{12,}", value) if re.search(r"\d", p))


@lru_cache(maxsize=1 << 14)
def _secrets_in(name: str, value: str) -> list[_Secret]:
    return [
        _Secret(spelling, name, len(part) < _UNMISTAKABLE and bool(_WORD.fullmatch(part)))
        for part in _private_parts(name, value)
        for spelling in _spellings(part)
        if len(spelling) >= _SHORTEST
    ]


def _start_gives_away(secret: _Secret, start: str, rest: str) -> bool:
    """Of a value that gdb, the shim or a small array has cut short."""
    if len(start) >= _UNMISTAKABLE:
        return bool(_CUT.match(rest)) or (is_secret_name(secret.name) and "://" not in start)
    is_cut = _CUT.match(rest) if len(start) >= _TELLING else re.match(r"""["']?\.\.\.""", rest)
    return bool(is_cut) and not _WORD.fullmatch(start)


def _gives_away(secret: _Secret, text: str, start: int, end: int) -> bool:
    if end - start < len(secret.spelling):
        return _start_gives_away(secret, text[start:end], text[end:])
    before, after = text[start - 1 : start], text[end : end + 1]
    if secret.is_word and not is_secret_name(secret.name):  # only as a whole value
        return before in "\"'=" and bool(_CUT.match(text[end:].lstrip(" ")))
    stands_alone = not re.search(r"[^\W_]", before + after)
    return stands_alone or end - start >= (_UNMISTAKABLE if secret.is_word else _TELLING)


def _places(secret: _Secret, text: str) -> Iterator[tuple[int, int]]:
    head = secret.spelling[:_SHORTEST]
    start = text.find(head)
    while start >= 0:
        end = start + len(os.path.commonprefix([secret.spelling, text[start:]]))
        if _gives_away(secret, text, start, end):
            yield start, end
        start = text.find(head, start + 1)


def _spelled_out(match: re.Match[str]) -> str:
    opening, closing = ("" if joint else '"' for joint in (match[1], match[4]))
    return opening + match[2] * int(match[3]) + closing


def _is_secret_option(word: str) -> bool:
    """Such as `--password`, whose value is the next word."""
    return bool(re.fullmatch("-[^=]*", word)) and is_secret_name(word)


def _is_secret_setting(word: str) -> bool:
    """Such as `--password=...`."""
    name, equals, _ = word.partition("=")
    return bool(equals) and is_secret_name(name) and "://" not in name


def secret_arguments(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Those that their option or their form gives away, as if they were variables."""
    for before, word in zip(["", *words], words):
        name, _, value = word.partition("=")
        if _is_secret_option(before) and word[:1] != "-":
            yield before, word
        elif without_passwords(word) != word:
            yield from (("-password", unquote(match[2])) for match in _URL_PASSWORD.finditer(word))
        elif _is_secret_setting(word):
            yield f"-{name}", value


def secret_strings(name: str, text: str) -> Iterator[tuple[str, str]]:
    """Those in the printed value of a variable that its name gives away, or that of a member or a
    key around them. They are given as if they were variables of the environment."""
    if "'" not in text and '"' not in text:
        return
    around, label = [name], ""
    for match in _PRINTED.finditer(text):
        if match[1]:
            label = match[1]
        elif match[2]:
            names = " ".join([*around, label])
            value = match[2][1:].removesuffix(match[2][0]).partition("\\000")[0].strip()
            if is_credential_name(names) or (is_secret_name(names) and _RANDOM.match(value)):
                yield "-password", value
        elif match[0] in "[({":
            around, label = [*around, label], ""
        elif match[0] in "])},":
            around, label = around if match[0] == "," else around[:-1] or around, ""


class Secrets:
    def __init__(self, environment: Iterable[tuple[str, str]] = ()) -> None:
        self._secrets: set[_Secret] = set()
        self.learn(environment)

    def learn(self, environment: Iterable[tuple[str, str]]) -> None:
        for name, value in environment:
            self._secrets.update(_secrets_in(name, value))

    def _named(self, text: str) -> str:
        found = (
            (start, -end, secret.name.startswith("-"), secret.name)
            for secret in self._secrets
            for start, end in _places(secret, text)
        )
        pieces, done = [], 0
        for start, negative_end, is_nameless, name in sorted(found):
            if -negative_end > done:
                pieces += [text[done:start], WITHHELD if is_nameless else f"${name}"]
                done = -negative_end
        return "".join(pieces) + text[done:]

    def mask(self, text: str) -> str:
        """With `$NAME` in place of each value."""
        whole = _REPEATS.sub(_spelled_out, text)
        masked = without_passwords(self._named(whole))
        return text if masked == whole else masked

    def mask_command(self, words: Iterable[str]) -> list[str]:
        """An option's name may also say that its value is a secret."""
        masked, before = [], ""
        for word in words:
            name = word.partition("=")[0]
            shown = self.mask(word)
            is_done = shown != word and re.fullmatch(r"([^=]*=)?\$\w+", shown)
            if not is_done and _is_secret_setting(word):
                shown = f"{name}={WITHHELD}"
            elif not is_done and _is_secret_option(before):
                shown = WITHHELD
            masked.append(shown)
            before = word
        return masked
