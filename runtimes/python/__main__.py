"""Simmer's Python loader. It needs Python 3.9 or later and nothing else."""

import sys

# A pod starts once, so cached bytecode would never be read.
sys.dont_write_bytecode = True

if sys.version_info < (3, 9):  # noqa: UP036 - the image chooses the interpreter.
    sys.exit("simmer: this image's python3 is older than 3.9; use a newer image for the pool")

from _simmer.process import run  # noqa: E402 - it would not parse on an older Python.

# With the loader's folder off the path, a function can import nothing from it by accident.
del sys.path[0]
run(sys.argv[1:])
