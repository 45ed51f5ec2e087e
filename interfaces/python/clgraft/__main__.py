"""The clgraft command, which the package carries."""

import os
import signal
import sys

from ._library import FOLDER


def main() -> None:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    command = str(FOLDER / "bin" / "clgraft")
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
