"""The `outgrow` command: parse, call one function, print."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence

from outgrow.cli.commands import build_app
from outgrow.core.errors import InputError, OutgrowError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name from a log may lie outside the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app(arguments)(arguments)
    except BrokenPipeError:  # Whatever read the output, such as head, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(FAILED)
    except (OutgrowError, OSError, MemoryError) as error:
        print("Error:", error, *getattr(error, "__notes__", ()), file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes a run from its last checkpoint.", file=sys.stderr)
        sys.exit(INTERRUPTED)
