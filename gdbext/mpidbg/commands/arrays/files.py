"""Writes the ranks' arrays to an archive, or has them drawn."""

from __future__ import annotations

import contextlib
import os
import pickle
import socket
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping

from ...cluster.remote_command import python
from ...errors import MpidbgError, UsageError
from ...model.array import pieces_of
from ...model.array_layout import ArrayLayout
from ...model.array_summary import ArraySummary
from ...model.picture import Picture
from ...output import check_writable, private_file
from ...paths import PACKAGE, run_module
from ...read.arrays.lazy import LazyArray

_NPY_START = b"\x93NUMPY\x01\x00"
_NPY_ALIGNMENT = 64
_PICKLE_PROTOCOL = 5
_PICTURES = ".png", ".pdf", ".svg"


def output_path(text: str) -> str:
    path = os.path.expanduser(text)
    check_writable(path)
    return path


def picture_path(text: str) -> str:
    if not text.lower().endswith(_PICTURES):
        raise UsageError(f"the name of a picture must end in one of {', '.join(_PICTURES)}")
    return output_path(text)


def _npy_header(layout: ArrayLayout) -> bytes:
    """Version 1.0 of numpy.lib.format."""
    element, is_fortran = layout.element.copied, layout.notation == "fortran"
    descr = f"<{element.kind}{element.size}"
    text = repr({"descr": descr, "fortran_order": is_fortran, "shape": layout.shape})
    text += " " * (-(len(_NPY_START) + 2 + len(text) + 1) % _NPY_ALIGNMENT) + "\n"
    return _NPY_START + len(text).to_bytes(2, "little") + text.encode()


def _in_order_of_memory(layout: ArrayLayout) -> ArrayLayout:
    """Or each piece of a transposed numpy array would take a pass over all of it."""
    is_transposed = abs(layout.axes[0].stride) < abs(layout.axes[-1].stride)
    return layout._replace(notation="fortran") if is_transposed else layout


def save_archive(
    path: str, arrays: Iterable[tuple[int, ArrayLayout, Callable[[ArrayLayout], bytes]]]
) -> None:
    """Each rank's elements come in pieces, so an archive can be larger than our memory."""
    with private_file(path, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        for rank, given, copy in arrays:
            layout = _in_order_of_memory(given) if given.axes else given
            with archive.open(f"rank{rank}.npy", "w", force_zip64=True) as member:
                member.write(_npy_header(layout))
                member.writelines(map(copy, pieces_of(layout)))


def planes_to_draw(
    summed: Mapping[int, tuple[ArrayLayout, ArraySummary]],
) -> tuple[dict[int, ArrayLayout], str]:
    """With words for a plane that had to be chosen: one with a NaN or infinity, or the maximum."""
    layouts = {rank: layout for rank, (layout, _) in summed.items() if layout.size}
    if len({(len(layout.axes), len(layout.fixed)) for layout in layouts.values()}) != 1:
        problem = "differ in their number of axes; choose ranks with -r" if layouts else "are empty"
        raise MpidbgError(f"there is nothing to draw, as the arrays {problem}")
    marks = [
        *((one, s.nans.first, "the first NaN") for one, s in summed.values() if s.nans.times),
        *((o, s.infinities.first, "an infinity") for o, s in summed.values() if s.infinities.times),
    ]
    peaks = [(one, s.greatest) for one, s in summed.values() if s.greatest]
    for one, peak in sorted(peaks, key=lambda pair: -abs(pair[1].value))[:1]:
        marks.append((one, peak.position, "the maximum"))
    marked, position, what = marks[0]
    if len(marked.axes) <= 2:
        return layouts, ""
    # The two longest axes stay, and of equally long ones those that vary fastest.
    shape, steps, offsets = marked.shape, marked.steps, marked.offsets_of(position)
    cut = sorted(range(len(shape)), key=lambda axis: (-shape[axis], steps[axis]))[2:]
    for axis in sorted(cut, reverse=True):
        layouts = {
            rank: layout.along(axis, min(offsets[axis], layout.shape[axis] - 1))
            for rank, layout in layouts.items()
        }
    words = [one.indices[offsets[a]] if a in cut else ":" for a, one in enumerate(marked.axes)]
    return layouts, f"the plane {marked.spell(words)}, which has {what}"


def _serve(picture: Picture, channel: socket.socket) -> None:
    """Sends the picture without its elements, and then each section that is asked for."""
    arrays = {rank: LazyArray.of(array) for rank, array in picture.arrays.items()}
    layouts = {rank: array.layout._replace(rows=()) for rank, array in arrays.items()}
    answer: object = picture._replace(arrays={}), layouts
    with contextlib.suppress(ConnectionError, EOFError), channel, channel.makefile("rwb") as stream:
        while True:
            pickle.dump(answer, stream, _PICKLE_PROTOCOL)
            stream.flush()
            rank, slices = pickle.load(stream)
            answer = arrays[rank][slices]


@contextlib.contextmanager
def painter(path: str) -> Iterator[Callable[[Picture], None]]:
    """Gives a function that draws one picture. Meanwhile, its process loads matplotlib.

    That is the Python that mpidbg is installed for, since gdb's own seldom has matplotlib.
    """

    def paint(picture: Picture) -> None:
        _serve(picture, ours)
        image, _ = process.communicate()
        if not image:
            errors.seek(0)
            lines = errors.read().decode(errors="replace").strip().splitlines() or ["it was killed"]
            raise MpidbgError(f"cannot draw {path}: {lines[-1]}")
        with private_file(path, "wb") as file:
            file.write(image)

    folders = filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")])
    ours, theirs = socket.socketpair()
    with ours, theirs, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [*run_module(python(), "mpidbg.plot"), path[-3:].lower()],
            stdin=theirs.fileno(),
            stdout=subprocess.PIPE,
            stderr=errors,  # a pipe could fill up while we serve
            env={**os.environ, "PYTHONPATH": os.pathsep.join(folders)},
            cwd="/",  # which an empty entry in the user's PYTHONPATH stands for
        )
        theirs.close()
        with process, ours:  # closing the socket ends a process that has got no picture
            yield paint


def draw(path: str, picture: Picture) -> None:
    with painter(path) as paint:
        paint(picture)
