"""Text on its way out: no credentials, and no control codes from users' files."""

import re
import sys

_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")
_SECRET_PARAMETER = re.compile(
    r"(?i)([?&;][\w-]*(?:token|password|pwd|secret|key|sig|signature)=)[^&;\s'\"]+"
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def without_credentials(text: str) -> str:
    return _SECRET_PARAMETER.sub(r"\1***", _USER_INFO.sub("", text))


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], without_credentials(text))


def say(text: str) -> None:
    """Progress and notes, which go to stderr."""
    print(printable(text), file=sys.stderr, flush=True)
