"""The values of several ranks, merged for the prompt."""

from mpidbg.model.answers import Answer
from mpidbg.render.answers import answer_lines


def test_numbers_get_their_range():
    answers = map(Answer, ["2.5", "-1", "10", "2.5", "nan(0x8)"])
    lines = list(answer_lines(dict(enumerate(answers))))
    assert lines[-1] == "from -1 (rank 1) to 10 (rank 2)" and "differs" not in "".join(lines)
