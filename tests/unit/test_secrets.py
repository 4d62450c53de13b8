"""Which text is masked as a secret."""

import pytest

from mpidbg.model.secrets import Secrets, secret_arguments, secret_strings

ENVIRONMENT = {
    "API_TOKEN": "ghp_8f3Kq9ZxW2mB7vLc0PdT",
    "AWS_SECRET": "/k3Yq+9ZxW2mB7vLc0PdT",
    "DB_PASSWORD": 'it\'s "m\\ine" \xe9h',
    "DATABASE_URL": "postgres://ann:tr0ub4dor@db/x",
    "DSN": "host=db user=ann password=c0rrect-h0rse",
    "PIN_KEY": "1234567890",
    "PADDED": "ab-" + "x" * 20 + "-cd",
    "NOTE": "swordfish",
    "STAGE": "production",
    "BRANCH": "main",
    "USE_TOKEN": "true",
    "USER": "margaret",
    "OWNER": "root",
    "SCRATCH": "/scratch/run7",
    "INPUT": "cases/wing.h5",
    "STEPS": "10000000",
    "OMP_SCHEDULE": "dynamic,16",
}


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("401 for https://h/x?t=ghp_8f3Kq9ZxW2mB7vLc0PdT", "401 for https://h/x?t=$API_TOKEN"),
        ('0x5 "Bearer ghp_8f3Kq9"...', '0x5 "Bearer $API_TOKEN"...'),
        ('"x ghp_8"...', '"x $API_TOKEN"...'),
        ("'ghp_8f3Kq9Zx'", "'$API_TOKEN'"),
        ('"/k3Yq+9ZxW2mB7vLc0PdT"', '"$AWS_SECRET"'),
        ("k=%2Fk3Yq%2B9ZxW2mB7vLc0PdT", "k=$AWS_SECRET"),
        (r'''"it's \"m\\ine\" \303\251h"''', '"$DB_PASSWORD"'),
        ("'it''s \"m\\ine\" \xe9h  '", "'$DB_PASSWORD  '"),
        ('{user = "ann", word = "tr0ub4dor"}', '{user = "ann", word = "$DATABASE_URL"}'),
        ('"ab-", \'x\' <repeats 20 times>, "-cd"', '"$PADDED"'),
        ("pin 1234567890", "pin $PIN_KEY"),
        ("'swordfish   '", "'$NOTE   '"),
        ("no ftp://bob:p@ss/w0rd@host/a b", "no ftp://bob:(withheld)@host/a b"),
        ("imap://ann@site.org:hunter2@h/", "imap://ann@site.org:(withheld)@h/"),
        ("https://glpat-Zx81Kq0mB7vLc0PdT3@h/r.git", "https://(withheld)@h/r.git"),
        ("https://h/a?sv=2&sig=Zx81", "https://h/a?sv=2&sig=(withheld)"),
        ('word = "c0rrect-h0rse"', 'word = "$DSN"'),
        ('"redis://:hunter2"...', '"redis://:(withheld)"...'),
        ("https://h/a?n=1&api_key=abc&b=2", "https://h/a?n=1&api_key=(withheld)&b=2"),
    ],
)
def test_a_secret_is_masked(text, masked):
    assert Secrets(ENVIRONMENT.items()).mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "the production run of main failed on the root: true",
        '{name = "main", who = "root", on = true, by = "margaret"}',
        "cannot open /scratch/run7/cases/wing.h5 after 10000000 steps of dynamic,16",
        "http://host:8080/a@b and ssh://git@host/x",
        '"postgres://%s:%s@%s" f"ftp://{user}:{word}@host"',
        "\"a\", 'y' <repeats 30 times>",
    ],
)
def test_ordinary_text_stays(text):
    assert Secrets(ENVIRONMENT.items()).mask(text) == text


@pytest.mark.parametrize(
    "words", [["--password", "s3same-9"], ["--api-key=s3same-9"], ["pg://ann:s3same-9@db"]]
)
def test_an_argument_is_masked_wherever_it_is_copied(words):
    secrets = Secrets(secret_arguments(["./solver", "--mesh", "wing-12", *words]))
    assert secrets.mask('{"s3same-9", "wing-12"}') == '{"(withheld)", "wing-12"}'


@pytest.mark.parametrize(
    ("name", "text", "masked"),
    [
        ("password", "'swordfish'", "'(withheld)'"),
        ("db_pw", 'b"it\'s \\xe9"', 'b"(withheld)"'),
        ("login.passwd", '"hunter2\\000\\000"', '"(withheld)\\000\\000"'),
        ("token", "'ghp_8f3Kq9ZxW2mB7'...", "'(withheld)'..."),
        (
            "run",
            "{'api_key': 'a, [b', 'case': 'wing'}",
            "{'api_key': '(withheld)', 'case': 'wing'}",
        ),
        ("run", "Run(creds=('anne',), case='wing')", "Run(creds=('(withheld)',), case='wing')"),
        ("run", '{secret = 0x40 "open", s = "wing"}', '{secret = 0x40 "(withheld)", s = "wing"}'),
        ("secret", "'swordfish', 'production'", "'(withheld)', '$STAGE'"),
        ("key", "'temperature_at_inlet'", None),
        ("tokens", "['nx', '128', 'gauss4']", None),
        ("data_url", "'https://example.org/v12/mesh'", None),
        ("password_file", "'/etc/passwd'", None),
        ("secret", "[1, 2]]}", None),
    ],
)
def test_the_name_of_a_variable_gives_its_strings_away(name, text, masked):
    secrets = Secrets([("STAGE", "production"), *secret_strings(name, text)])
    assert secrets.mask(text) == (masked or text)
