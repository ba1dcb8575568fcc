"""Keep users' text in a CSV file from running as a formula."""

import re

# A sign or an @ before one word or number, as in -5 or @ada, can neither call a function nor reach another program.
_FORMULA = re.compile(r"[=\t\r]|[-+@](?![\w.]*\Z|[\d.]+[eE][-+]\d+\Z)")


def inert(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text
