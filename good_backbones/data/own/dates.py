"""Read a column as dates, however they are spelt."""

import re
import unicodedata
from datetime import date
from typing import get_args

import numpy as np

from .cells import Distinct, is_missing
from .options import DateOrder
from .table import Column, Table, quoted

ORDERS = get_args(DateOrder)

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, None)}
_EPOCH = date(1970, 1, 1).toordinal()
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s+")
_TIME = re.compile(
    r"[t\s,]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*([ap]m)?\s*(?:z|utc|gmt)?(?:([+-]\d\d):?(\d\d)?)?$",
)
_YEAR_FIRST = re.compile(r"(\d{4})\s?[-/.年]\s?(\d\d?)(?:\s?[-/.月]\s?(\d\d?))?[.月日]?")
_MONTH_AND_YEAR = re.compile(r"(\d\d?)[-/](\d{4})")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_WITH_NAME = re.compile(r"(?:(\d{4}|\d\d?)[-/.\s]*)?([a-z]{3,9})[-/.,\s]+(?:(\d\d?)[-/,\s]+)?(\d{4}|\d\d?)")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")


def read_dates(
    table: Table, column: Column, order: DateOrder | None, required: bool = False, remedy: str = ""
) -> np.ndarray | None:
    """Days since 1970 with NaN where a value is missing, or None if the column is mostly other text."""
    distinct = Distinct.of(column)
    if not required and distinct.is_free_text(_readings):
        return None
    readings = np.array([_readings(text) for text in distinct.texts]).reshape(-1, len(ORDERS)).T
    valid = ~np.isnan(readings)
    readable = valid.any(axis=0)
    stray = ~readable & ~np.array([is_missing(text) for text in distinct.texts], bool)
    if not (required or (readable.any() and distinct.mostly(readable, stray))):
        return None
    if stray.any():
        position, text = distinct.first(stray)
        raise table.error(position, column, f"{quoted(text)} is not a date, in a column of dates. {remedy}".strip())
    possible = [index for index in range(len(ORDERS)) if valid[index, readable].all()]
    if not possible:
        position, text = distinct.first(readable & ~max(valid, key=distinct.count))
        raise table.error(position, column, f"{quoted(text)} has day and month in another order than other rows.")
    if order is not None and ORDERS.index(order) in possible:
        possible = [ORDERS.index(order)]
    if (doubtful := readable & (readings[possible] != readings[possible[0]]).any(axis=0)).any():
        position, text = distinct.first(doubtful)
        choices = " or ".join(ORDERS[index] for index in possible)
        cause = f"the order of day, month and year in {quoted(text)} is unclear."
        raise table.error(position, column, f"{cause} Give --set dataset.date_order={choices}.")
    return readings[possible[0]][distinct.codes]


def _readings(text: str) -> tuple[float, ...]:
    """The value under each of `ORDERS`, or NaN."""
    text = _WEEKDAY.sub("", unicodedata.normalize("NFKC", text).casefold())
    time = 0.0
    if match := _TIME.search(text):
        text, time = text[: match.start()], _part_of_day(*match.groups())
    if match := _YEAR_FIRST.fullmatch(text):
        return (_days(match[1], match[2], match[3] or 1) + time,) * len(ORDERS)
    if match := _MONTH_AND_YEAR.fullmatch(text):
        return (_days(match[2], match[1], 1) + time,) * len(ORDERS)
    if match := _YEAR_LAST.fullmatch(text):
        first, mark, second, last = match.groups()
        is_version = mark == "." and len(last) == 2 and len(first + second) < 4
        year_first = _days(first, second, last) if len(text) == 8 and len(last) == 2 else np.nan
        if not is_version:
            return _days(last, second, first) + time, _days(last, first, second) + time, year_first + time
    return (_with_month_name(text) + time,) * len(ORDERS)


def _with_month_name(text: str) -> float:
    match = _WITH_NAME.fullmatch(_ORDINAL.sub("", text))
    if not match or match[2] not in _MONTH_NUMBERS or (match[1] and match[3]):
        return np.nan
    before, month, last = match[1] or match[3], _MONTH_NUMBERS[match[2]], match[4]
    if before and len(before) == 4:
        return _days(before, month, last)
    return _days(last, month, before or 1) if before or len(last) == 4 else np.nan


def _days(year: str, month: str | int, day: str | int) -> float:
    """Years of two digits are 1969 to 2068, as in POSIX."""
    full = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100
    try:
        return date(full, int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return np.nan


def _part_of_day(
    hour: str, minute: str, second: str | None, half: str | None, zone: str | None, zone_minutes: str | None
) -> float:
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
    if hours > 24 or int(minute) > 59:
        return np.nan
    offset = 60 * int(zone) + int(zone[0] + (zone_minutes or "0")) if zone else 0
    return ((60 * hours + int(minute) - offset) * 60 + float(second or 0)) / 86400
