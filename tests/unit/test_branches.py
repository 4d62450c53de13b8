"""What the source text says about the conditions around a line."""

from pathlib import Path

import pytest

from mpidbg.read.symbols.branches import Source

PROGRAMS = {
    "a.c": """static int is_due(int step) { return step % every == 0; }
int main(void) {
  int late, kept;
  while (t < end) {
    if (mesh->empty)
      puts("if (quoted)");
    else if (is_due(n))
      MPI_Barrier(comm); // HERE
    kept = 1;
    if (done) {
      late = 1;
      break;
    }
  }
}""",
    "a.f90": """program a
  integer :: late, kept
  do while (t < end)
    if (mesh%empty) then
      print *, 'if (quoted)'
    else if (is_due(n)) then
      call MPI_Barrier(comm, ierr) ! HERE
    end if
    kept = 1
    if (done) then
      late = 1
      exit
    end if
  end do
end
logical function is_due(step)
  is_due = mod(step, every) == 0
end""",
    "a.py": """def is_due(step):
    return step % every == 0
while t < end:
    if mesh.empty:
        print("if quoted:")
    elif is_due(n):
        comm.Barrier()  # HERE
    if done:
        break""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_variables_that_lead_to_a_call(name):
    Path(name).write_text(PROGRAMS[name])
    source = Source(str(Path(name).absolute()))
    line = PROGRAMS[name].partition("HERE")[0].count("\n") + 1
    around = ", ".join(b.condition for b in source.branches_near(line) if b.holds(line))
    read = {one.replace("->", ".").replace("%", ".") for one in source.expressions(around)}
    assert read - {"is_due(n)"} == {"t", "end", "mesh.empty", "n"}
    assert [code for _, code in source.predicates(around)] == ["every"]
    if not name.endswith(".py"):
        declared = PROGRAMS[name].partition("late")[0].count("\n") + 1
        assert source.is_unset("late", declared, line, False)
        assert not source.is_unset("kept", declared, line, False)
