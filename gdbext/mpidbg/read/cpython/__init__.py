"""The Python frames and variables of a process, read from its memory with no debug symbols."""
