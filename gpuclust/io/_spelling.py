"""How numbers and gaps are spelled in text cells. The patterns suit both `re` and DuckDB."""

import re
from enum import IntEnum

SPACES = " \t\u00a0\u202f"
MINUS = "\u2212"
_GAPS = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>", "\\n", "?", "-", ".")
_SIGN, _EXPONENT, _SPACE = f"[-+{MINUS}]?", f"([eE][-+{MINUS}]?[0-9]+)?", f"[{SPACES}]"

NUMBER = f"{_SIGN}([0-9]+[.,]?[0-9]*|[.,][0-9]+){_EXPONENT}"  # with a decimal point or a decimal comma


class Kind(IntEnum):
    """What a cell holds. A cell has the first kind whose pattern it matches."""

    UNSURE_POINT = 0  # 1.234 and 1,234 are about a thousand in some countries, and about one in others
    POINT = 1
    CODE = 2  # 007
    WHOLE = 3
    UNSURE_COMMA = 4
    COMMA = 5
    GAP = 6
    DRESSED = 7  # meant as a number, but not read as one: $1,200.50, 12%, (35), 1 200
    TEXT = 8


_PATTERNS = {
    Kind.UNSURE_POINT: rf"{_SIGN}[1-9][0-9]{{0,2}}\.[0-9]{{3}}",
    Kind.POINT: rf"{_SIGN}([0-9]+\.[0-9]*|\.[0-9]+){_EXPONENT}",
    Kind.CODE: "0[0-9]+",
    Kind.WHOLE: f"{_SIGN}[0-9]+{_EXPONENT}",
    Kind.UNSURE_COMMA: f"{_SIGN}[1-9][0-9]{{0,2}},[0-9]{{3}}",
    Kind.COMMA: NUMBER,
    Kind.GAP: f"(?i:{'|'.join(map(re.escape, _GAPS))})",
    Kind.DRESSED: f"[-+(]?[$€£¥]?{_SPACE}?-?([0-9]{{1,3}}([,.'\u2019{SPACES}][0-9]{{3}})+|[0-9]+)([.,][0-9]+)?"
    f"{_SPACE}?[-%$€£)]?",
}
PATTERNS = {kind: f"{_SPACE}*{pattern}{_SPACE}*" for kind, pattern in _PATTERNS.items()}
