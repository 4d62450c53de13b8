"""Tells the Python packages that were installed from elsewhere from the user's own."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from functools import cache

from ...model import Owner
from ...model.known_libraries import PYTHON_PACKAGES

_LARGEST_FILE = 16 << 20
_METADATA = ".dist-info", ".egg-info"
_SYSTEM = "/usr/lib/", "/usr/lib64/"


def _text(folder: str, name: str) -> str:
    path = os.path.join(folder, name)
    with contextlib.suppress(OSError):
        if os.path.isfile(path):
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read(_LARGEST_FILE)
    return ""


def _stem(entry: str) -> str:
    """What a module, a package and the folder of its bundled libraries have in common."""
    return entry.partition(".")[0]


def _contents(metadata: str) -> set[str]:
    listed = (line.partition(",")[0] for line in _text(metadata, "RECORD").splitlines())
    tops = {path.partition("/")[0] for path in listed} | {*_text(metadata, "top_level.txt").split()}
    return {*map(_stem, tops)} or {os.path.basename(metadata).partition("-")[0]}


def _is_from_elsewhere(metadata: str) -> bool:
    """pip notes the folder, file or repository of whatever it did not get from an index."""
    if metadata.endswith(".egg-info"):  # the system's, or else `setup.py` has made it here
        return metadata.startswith(_SYSTEM)
    is_direct = os.path.exists(os.path.join(metadata, "direct_url.json"))
    return not is_direct or _text(metadata, "INSTALLER").strip() in ("conda", "rpm", "debian")


@cache
def _installed_in(folder: str) -> dict[str, bool]:
    """For each entry that a distribution claims, whether that came from elsewhere."""
    try:
        found = [os.path.join(folder, n) for n in os.listdir(folder) if n.endswith(_METADATA)]
    except OSError:
        return {}
    claims: dict[str, bool] = {}
    for metadata in found:
        is_foreign = _is_from_elsewhere(metadata)
        for name in _contents(metadata):
            claims[name] = claims.get(name, True) and (is_foreign or name in PYTHON_PACKAGES)
    return claims


@cache
def _folder_owner(folder: str) -> Owner | None:
    if os.path.basename(folder) == "mpi4py" and glob.glob(f"{glob.escape(folder)}/MPI.*so"):
        return "mpi"
    # The landmarks by which Python itself finds its standard library.
    is_standard = all(os.path.exists(f"{folder}/{name}") for name in ("os.py", "lib-dynload"))
    return "library" if is_standard else None


def installed_package(path: str) -> str | None:
    """The entry of a folder of packages that the file is or lies in."""
    match = re.match(r".*/(site|dist)-packages/[^/]+", path)
    return match[0] if match else None


def package_owner(path: str) -> Owner | None:
    """None if the file is no part of a Python installation."""
    if path.startswith("<frozen "):
        return "library"
    if not os.path.isabs(path) or not os.path.exists(path):
        return None
    folder, entry = os.path.split(path)
    while entry:
        if owner := _folder_owner(folder):
            return owner
        if os.path.basename(folder) in ("site-packages", "dist-packages"):
            return "library" if _installed_in(folder).get(_stem(entry)) else "user"
        folder, entry = os.path.split(folder)
    return None
