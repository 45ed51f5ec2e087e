"""What the package raises and warns of."""

from enum import IntEnum


class Status(IntEnum):
    INVALID_VALUE = 1
    ATTRIBUTE_NOT_SET = 2
    UNSUPPORTED = 3
    FILE_ERROR = 4
    BUILD_FAILED = 5
    NO_DEVICE = 6
    DEVICE_FAILED = 7
    OUT_OF_MEMORY = 8
    CANCELLED = 9
    INTERNAL_ERROR = 10
    MISMATCH = 11


class Error(Exception):
    """A failure, with the id of the node at fault and the compiler's output. Either may be empty."""

    def __init__(
        self, message: str, status: Status = Status.INVALID_VALUE, node: str = "", build_log: str = ""
    ) -> None:
        super().__init__(message)
        self.status = status
        self.node = node
        self.build_log = build_log


class Notice(UserWarning):
    """Something was assumed or converted."""
