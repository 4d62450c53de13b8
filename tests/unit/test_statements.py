"""The whole statement around a line of source."""

import re
from pathlib import Path

import pytest

from mpidbg.read.symbols.source import SourceFiles

# Each line that starts with > is one of the statement's.
SOURCES = {
    "call.c": (
        """\
 int f(void) {
   int n = 3; /* an open ( in a comment */
   if (n)
>    MPI_Send(buffer, n, // the count; in elements
>             MPI_INT, f(")"),
             /* on a line of its own */
>             0, comm);
   return 0;
 }""",
        'MPI_Send(buffer, n, MPI_INT, f(")"), 0, comm);',
    ),
    "sum.c": (
        """\
   switch (n) {
   case 1:
>    a[i] = b[j]
>      * c->d +
>      e;
     break;""",
        "a[i] = b[j] * c->d + e;",
    ),
    "header.c": (
        """\
   TIMER_START(loop)
>  for (int i = 0;
>       i < n; i++)
     work(i);""",
        "for (int i = 0; i < n; i++)",
    ),
    "values.c": (
        """\
 #define OPEN (
>  MPI_Bcast((int[]){1,
>                    2}, 2, MPI_INT,
 #ifdef ROOT
>      0, comm
 #endif
>  );
   next();""",
        "MPI_Bcast((int[]){1, 2}, 2, MPI_INT, 0, comm);",
    ),
    "lambda.cpp": (
        """\
   std::for_each(a.begin(), a.end(), [&](int peer) {
     long n = 1'000;
>    world
>      .send(peer, R"(a;)",
>            n);
   });""",
        'world .send(peer, R"(a;)", n);',
    ),
    "alone.cpp": (" void f()\n {\n>  g(1); // why\n   g(2);\n }", "g(1); // why"),
    "free.f90": (
        """\
   print *, 'no & here' ! nor &
>  call MPI_Send(a, n, & ! isn't it
     ! between
>    & MPI_REAL, 'x!y', &

>    comm, ierr)
   n = 1""",
        "call MPI_Send(a, n, MPI_REAL, 'x!y', comm, ierr)",
    ),
    "fixed.f": (
        """\
       N = 1
>      CALL MPI_SEND(A, N,
 C     BETWEEN
>     &   MPI_REAL, 1,
>     !   0, COMM,
>\t1 IERR)
    10 CONTINUE""",
        "CALL MPI_SEND(A, N, MPI_REAL, 1, 0, COMM, IERR)",
    ),
    "free_by_option.F": (
        " program p\n      n = 1\n>     call f(a, &\n>     b)\n      n = 2",
        "call f(a, b)",
    ),
    "call.py": (
        '''\
 """A ( in a
 docstring."""
 if rank:
>    total = 1 + \\
>        comm.Send(
>            [a, ")"],  # a ( more
>            dest=1,
>        )
     done()''',
        'total = 1 + comm.Send([a, ")"], dest=1,)',
    ),
}
SAVED_AS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace(", ", ",\t").encode(),
    "latin-1": lambda text: text.replace("between", "d\xe9j\xe0").encode("latin-1"),
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("name", SOURCES)
def test_each_line_gives_the_whole_statement(name, form):
    marked, whole = SOURCES[name]
    Path(name).write_bytes(SAVED_AS[form](re.sub(r"(?m)^.", "", marked)))
    numbers = [n for n, line in enumerate(marked.split("\n"), 1) if line.startswith(">")]
    assert {SourceFiles().line(name, number, None) for number in numbers} == {whole}
