"""The arguments of `mpi` commands: options are parsed, and the rest stays as it was typed."""

import pytest

from mpidbg.commands.arguments import Parser, positive_number
from mpidbg.errors import UsageError


def parse(text, options_first=False):
    parser = Parser("mpi try")
    parser.options_first = options_first
    parser.add_ranks()
    parser.add_argument("-a", "--all", action="store_true")
    parser.add_argument("-n", "--count", type=positive_number, metavar="COUNT")
    parser.add_argument("text", nargs="?", metavar="TEXT")
    return {name: value for name, value in vars(parser.parse_text(text)).items() if value}


@pytest.mark.parametrize(
    "text, expected",
    [
        ("", {}),
        ("-r 0-3,7", {"ranks": "0-3,7"}),
        ("-r0-3", {"ranks": "0-3"}),
        ("-rall", {"ranks": "all"}),
        ("-r 0 - 3, 7 x", {"ranks": "0 - 3, 7", "text": "x"}),
        ("--ranks 1, 2 --all", {"ranks": "1, 2", "all": True}),
        ("--ranks=1 --count=3 7", {"ranks": "1", "count": 3, "text": "7"}),
        ("-a 7", {"all": True, "text": "7"}),
        ("-r 1 x[0] -r 2 -a ", {"ranks": "2", "all": True, "text": "x[0]"}),
    ],
)
def test_options(text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        r"""printf "%d\n -r 1  ", 'a\'' """ + "+ 1",
        'print "unclosed',
        "-rank",
        "-r1x",
        "--rank",
        "-x",
        "-h",
        "--help",
        "--",
        "-- x",
        "@file",
        "requests[n -r + 1]",
        "a  \t b",
    ],
)
@pytest.mark.parametrize("options_first", [False, True])
def test_the_rest_stays_as_typed(text, options_first):
    assert parse(text, options_first) == {"text": text}
    assert parse(f"-r 1 {text}", options_first) == {"ranks": "1", "text": text}


def test_a_gdb_command_keeps_what_looks_like_our_options():
    assert parse("-r 1 print n -r 2 -a", True) == {"ranks": "1", "text": "print n -r 2 -a"}


@pytest.mark.parametrize("text", ["-r", "x --ranks", "-n 0", "-n 1,2", "-n -1"])
def test_a_mistake_neither_prints_nor_exits(text, capfd):
    with pytest.raises(UsageError, match=r"^argument -.*; see `help mpi try`$"):
        parse(text)
    assert capfd.readouterr() == ("", "")


def test_text_is_refused_where_none_is_declared():
    with pytest.raises(UsageError, match="'-r 1' is not expected"):
        Parser("mpi try").parse_text("-r 1")
