"""The order in time of names such as March, Tue and Q1 2024."""

import re
from collections.abc import Sequence

from .cells import loose_key

_MONTHS = (
    *("jan|jän|ene|gen", "f[eé][bv]", "m[aä]r|mrz|maa|mrt", "a[pvb]r", "ma[yig]|mei", "jun|juin|giu", "jul|juil|lug"),
    *("aug|ao[uû]|ago", "sep|set", "o[cktu]t", "nov", "d[eéi][cz]"),
)
"""How they begin in English, German, Dutch, French, Spanish, Italian and Portuguese."""
_WEEKDAYS = ("mo|lun", "tu|die|di$|mar", "we|mi|mer", "th|do$|don|j[eu]|gio", "fr|v[ei]", "s[aá]", "su|so|dim|dom")
_SEASONS = ("spring", "summer", "autumn|fall")
"""A winter may begin or end its year."""
_FILLER = re.compile(r"(?<=\d)(st|nd|rd|th)\b|\bof\b|fy(?=.*[qh]\d)|(?<=[qh]\d\W)fy")
_PERIOD = re.compile(r"[qhwmstp]|qtr|quarter|half|wk|week|kw|cw|month")


def places_in_time(texts: Sequence[str]) -> list[tuple[int, int]] | None:
    """For each text, its year or 0 and its place in the year or the week. None unless all name one kind of period."""
    keys = [_FILLER.sub(" ", loose_key(text)) for text in texts]
    words = [" ".join(re.findall(r"[^\W\d_]+", key)) for key in keys]
    numbers = [re.findall(r"\d+", key) for key in keys]
    if (
        len(set(words)) == 1
        and _PERIOD.fullmatch(words[0])
        and all(len(set(map(len, one))) == len(one) == 2 for one in numbers)
    ):
        pairs = [sorted(found, key=len) for found in numbers]  # the year is the longer number, as in 1Q24
        places, numbers = [int(place) for place, _ in pairs], [[year] for _, year in pairs]
    else:
        by_kind = ([_index(word, names) for word in words] for names in (_MONTHS, _WEEKDAYS, _SEASONS))
        places = next((found for found in by_kind if -1 not in found), [])
    if not places or {tuple(map(len, found)) for found in numbers} not in ({()}, {(2,)}, {(4,)}):
        return None
    years = [int(found[0]) if found else 0 for found in numbers]
    # Jan-24 may also be a day. Years are few, and follow each other.
    may_be_days = max(years) <= 31 and not max(years) - min(years) < len(set(years)) < 20
    return None if may_be_days else list(zip(years, places, strict=True))


def _index(word: str, beginnings: Sequence[str]) -> int:
    return next((at for at, start in enumerate(beginnings) if re.fullmatch(rf"(?:{start})\w{{0,7}}", word)), -1)
