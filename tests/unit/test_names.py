"""Names in expressions, Fortran's `use` statements, and answers that say where they are from."""

import pytest

from mpidbg.model.answers import Answer
from mpidbg.model.expressions import changes_program, expression_command, names_in
from mpidbg.read.symbols.fortran_scopes import Scope, meanings, meanings_anywhere
from mpidbg.render.answers import answer_lines

SOURCE = """
module grid
  private
  integer :: nx, ny, both
  real, public :: u(3) = [1, 2, 3], v
  public :: nx, operator(+), both
  type, public :: cell
    private
    integer, private :: nx
  end type
  interface area
    module procedure area_of
  end interface
end module
module other
  type tally
    private
  end type
  integer :: nx, ny, both
end module
MODULE Pass
  USE Grid, ONLY: Width => NX, &  ! ny
#ifdef X
      & u
#endif
  use, non_intrinsic :: other, height => ny
contains
  subroutine solve()
    use grid
    interface
      subroutine callback()
        use other, only: v => nx
      end subroutine
    end interface
    inner: block
      use other, only: nx
      call callback() ! BLOCK
    end block inner
    call callback() ! AFTER
  end
end module
"""


@pytest.mark.parametrize(
    ("language", "expression", "names"),
    [
        ("c", "a.b + c->d[i] % n", "a c i n"),
        ("c", "1e5 * 0x1f + 2.f - $x + $_old", ""),
        ("c", r"""f("a \" b", 'c', ::d, 'e.c'::g)""", "f"),
        ("c++", "((grid *) p)->n * (struct cell) ns::q", "p ns::q"),
        ("fortran", "a % b(i:j) > 1.d0 .and.flag .OR. 'x' == s", "a i j flag s"),
        ("fortran", "1.eq.k + 2_8 + .5d0", "k"),
    ],
)
def test_names_in_an_expression(language, expression, names):
    assert [name.text for name in names_in(expression, language)] == names.split()


@pytest.mark.parametrize(
    ("command", "expression"),
    [
        ("p/x k", "k"),
        ("print -k", "-k"),
        ("print -elements 3 -pretty -- /x k", "k"),
        ("x/4gx &k", "&k"),
        ("set var k = 1", "k = 1"),
        ("with print pretty -- output k", "k"),
        ("python k", None),
        ("print-object k", None),
    ],
)
def test_the_expression_of_a_command(command, expression):
    assert getattr(expression_command(command), "expression", None) == expression


def test_what_changes_a_program():
    assert changes_program("k = 1") and changes_program("k /= 2", "c")
    assert not changes_program("k /= 2 .and. s == 'a=b'", "fortran")


def test_the_source_tells_what_dwarf_leaves_out(tmp_path):
    (file := tmp_path / "all.F90").write_text(SOURCE)
    declared = {"grid": "nx ny both u v", "other": "nx ny both", "pass": ""}
    modules = {
        name: Scope(name, None, True, str(file), variables=set(variables.split()))
        for name, variables in declared.items()
    }
    solve = Scope("solve", modules["pass"], file=str(file))

    def meant(name, marker="AFTER"):
        line = SOURCE[: SOURCE.index(marker)].count("\n") + 1
        return " ".join(sorted(map("::".join, meanings(solve, line, name, modules))))

    assert [meant(name) for name in ("width", "height", "nx", "u", "v", "both", "ny")] == [
        *("grid::nx", "other::ny", "grid::nx", "grid::u", "grid::v", "grid::both"),
        "",  # private in one module, and renamed from the other
    ]
    assert meant("nx", "BLOCK") == "other::nx"
    assert meanings_anywhere("width", modules) == {("grid", "nx")}
    assert len(meanings_anywhere("ny", modules)) == 2


def test_places_tell_ranks_apart_but_mark_none_as_odd():
    near, far = Answer("5", place="in f()"), Answer("5", place="in main()", is_far=True)
    assert [*answer_lines({0: near, 1: near._replace(place="in g()")})] == ["ranks 0-1: 5"]
    assert [*answer_lines({0: far, 1: far, 2: near})] == [
        "ranks 0-1: 5    [in main()]",
        "rank 2: 5    [in f()]",
    ]
