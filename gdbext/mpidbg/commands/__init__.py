"""The gdb commands, pretty-printers and watchpoints: the only code that imports gdb."""
