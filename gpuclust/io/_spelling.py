"""How numbers and gaps are spelled in text cells. The patterns suit both `re` and DuckDB."""

SPACES = " \t\u00a0\u202f"
MINUS = "\u2212"
MISSING = ("", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>", "\\n", "?", "-", ".")  # in lower case

# With a decimal point or a decimal comma.
NUMBER = r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?"
# 1,234 and 1.234 are about a thousand in some countries, and about one in others.
MAYBE_THOUSANDS = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
LEADING_ZERO = r"0[0-9]+"
# Meant as a number, but not read as one: $1,200.50, 12%, (35), 1 200.
DRESSED_NUMBER = (
    f"[-+(]?[$€£¥]?[{SPACES}]?-?([0-9]{{1,3}}([,.'\u2019{SPACES}][0-9]{{3}})+|[0-9]+)([.,][0-9]+)?[{SPACES}]?[-%$€£)]?"
)
