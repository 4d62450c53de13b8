"""The rows of the calls on files."""

from __future__ import annotations

from collections.abc import Iterator

from .row import Row


def _write(at: bool, is_split: bool) -> str:
    fields = f"file, {not at:d}, {is_split:d}, {'offset' if at else 0}, buf, count, type"
    return f"on_file_write(call, &(struct file_write){{{fields}}});"


def _io(kind: str, suffixes: str, at: bool = False) -> Iterator[Row]:
    """Libraries match a collective at an offset with the same one at the file pointer."""
    for verb, role in ("read", "RECV"), ("write", "SEND"):
        for suffix in suffixes.split(","):
            is_placed = verb == "write" and not suffix.startswith(("_shared", "_ordered"))
            yield Row(
                kind,
                f"File_{verb}_at{suffix}" if at else f"File_{verb}{suffix}",
                "file offset buf count type" if at else "file buf count type",
                f"describe_data(call, {role}, buf, count, type);",
                prepare=_write(at, suffix.endswith("_begin")) if is_placed else "",
                any_length=verb == "read",
                family=f"File_{verb}{suffix}",
            )


FILE_ROWS = (
    Row(
        "collective",
        "File_open",
        "_ name mode",
        after="file_opened(call, *created, name); on_file_opened(call, *created, name, mode);",
        makes="FILE",
    ),
    Row("collective", "File_close", frees="FILE"),
    Row(
        "collective",
        "File_set_view",
        "_ disp etype type format",
        after="on_file_view_set(call, disp, etype, type, format);",
    ),
    Row("collective", "File_set_atomicity", "_ flag", after="on_file_made_atomic(call, flag);"),
    Row("collective", "File_set_size File_preallocate File_set_info File_sync File_seek_shared"),
    *_io("other", ",_shared"),
    *_io("other", "", at=True),
    *_io("collective", "_all,_ordered,_all_begin,_ordered_begin"),
    *_io("collective", "_all,_all_begin", at=True),
    Row(
        "other",
        "File_read_all_end File_read_at_all_end File_read_ordered_end File_write_ordered_end"
        " File_delete",
    ),
    Row("other", "File_write_all_end File_write_at_all_end", after="on_file_write_ended(call);"),
)
