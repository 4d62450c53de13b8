"""Draws a Picture on standard output, in the format that is the argument.

Standard input is a socket, on which commands/arrays/files.py sends the picture, and then each
section of its arrays that is asked for.
"""

import io
import pickle
import socket
import sys
from functools import partial

from ..model.array import Array
from ..read.arrays.lazy import LazyArray, Slices

try:
    from matplotlib import rc_context

    from .heat_map import heat_map
    from .lines import lines
except ImportError as error:
    sys.exit(
        f"{error.name} is missing; run `{sys.executable} -m pip install matplotlib`,"
        " or set MPIDBG_PYTHON to a Python that has matplotlib"
    )


def _fetch(rank: int, slices: Slices) -> Array:
    pickle.dump((rank, slices), stream)
    stream.flush()
    section: Array = pickle.load(stream)
    return section


image = io.BytesIO()
with rc_context({"text.usetex": False, "font.size": 9}):
    with socket.socket(fileno=0) as channel, channel.makefile("rwb") as stream:
        picture, layouts = pickle.load(stream)
        for rank, layout in layouts.items():
            picture.arrays[rank] = LazyArray(layout, partial(_fetch, rank))
        has_one_axis = all(array.ndim == 1 for array in picture.arrays.values())
        figure = lines(picture) if has_one_axis else heat_map(picture)
        channel.shutdown(socket.SHUT_RDWR)  # a wrapper around this Python may hold it open
    figure.savefig(image, format=sys.argv[1], dpi=100, bbox_inches="tight")
sys.stdout.buffer.write(image.getvalue())
