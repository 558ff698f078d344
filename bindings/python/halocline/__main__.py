"""The `halocline` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs it on this process's arguments, and gives its exit status."""
    # Python's handler would only note Ctrl-C, for after the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["halocline", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
