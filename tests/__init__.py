"""The tests, as one package, so that the folder `gdb` cannot shadow gdb's module."""
