"""Replaces this process with the binary, so that signals and the exit status are the binary's own."""

import os
import sys


def main() -> None:
    os.execv(os.path.join(os.path.dirname(__file__), "wimble"), ["wimble", *sys.argv[1:]])


if __name__ == "__main__":
    main()
