"""Turns a pickled Picture on standard input into an image, whose format is the argument."""

import io
import pickle
import sys

try:
    from matplotlib import rc_context

    from .heat_map import heat_map
    from .lines import lines
except ImportError as error:
    sys.exit(
        f"{sys.executable} lacks {error.name}; run `pip install 'mpidbg[plot]'`,"
        " or set MPIDBG_PYTHON to a Python that has matplotlib"
    )

picture = pickle.load(sys.stdin.buffer)
has_one_axis = all(array.ndim == 1 for array in picture.arrays.values())
image = io.BytesIO()
with rc_context({"text.usetex": False, "font.size": 9}):
    figure = lines(picture) if has_one_axis else heat_map(picture)
    figure.savefig(image, format=sys.argv[1], dpi=100, bbox_inches="tight")
sys.stdout.buffer.write(image.getvalue())
