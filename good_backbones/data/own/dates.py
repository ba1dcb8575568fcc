"""Read a column as dates, however they are spelt."""

import re
import unicodedata
from typing import get_args

import numpy as np
import pandas as pd

from .cells import Distinct
from .options import DateOrder
from .table import Column, Table, quoted

ORDERS = get_args(DateOrder)

_NAMED = ("%d-%b-%Y", "%b-%d-%Y", "%d-%b-%y", "%b-%d-%y", "%Y-%b-%d", "%b-%Y")
_IN_ANY_ORDER = ("%Y-%m-%d", "%Y-%m", "%m-%Y", *_NAMED, *(form.replace("%b", "%B") for form in _NAMED))
_FORMS = (("%d-%m-%Y", "%d-%m-%y"), ("%m-%d-%Y", "%m-%d-%y"), ("%y-%m-%d",))
"""For each of `ORDERS`. Left to guess, pandas would swap day and month row by row, and take "May" for a date."""
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s+)?(?!(?:\d\.\d\d?|\d\d\.\d)\.\d\d\b)"  # 1.2.24 is a version
    r"(?P<day>\d{4} ?[-/.年][-/. \d月日]+?|\d\d?([-/.]) ?\d\d?\2 ?\d+|\d\d?[-/]\d{4}"
    r"|[-/. \w]{0,5}?[a-z]{3}[-/., \w]+?\d)"
    r"(?:[t\s,]+(?P<time>\d\d?:\d\d[\d:.]*\s*(?:[ap]m)?)\s*(?:z|utc|gmt)?(?P<zone>[+-][\d:]+)?)?"
)


def read_dates(
    table: Table, column: Column, order: DateOrder | None, required: bool = False, remedy: str = ""
) -> np.ndarray | None:
    """Days since 1970 with NaN where a value is missing, or None if the column is mostly other text."""
    distinct = Distinct.of(column)
    readings = date_readings(distinct.texts)
    if not distinct.are_all(readings, required, table, column, f"is not a date, in a column of dates. {remedy}"):
        return None
    valid, readable = ~np.isnan(readings), ~distinct.missing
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


def date_readings(texts: list[str]) -> np.ndarray:
    """The values under each of `ORDERS`, or NaN."""
    found = [_DATE.fullmatch(unicodedata.normalize("NFKC", text).casefold()) for text in texts]
    if not any(found):
        return np.full((len(ORDERS), len(texts)), np.nan)
    parts = pd.DataFrame([one.groupdict("") if one else {} for one in found]).fillna("")
    codes, days = pd.factorize(parts["day"])
    days = days.map(lambda day: "-".join(re.findall(r"\d+|[a-z]{3,}", day)).replace("sept-", "sep-"))
    readings = np.fmax.reduce([_days(days, form) for form in _IN_ANY_ORDER])
    readings = np.array([np.fmax.reduce([readings, *(_days(days, form) for form in forms)]) for forms in _FORMS])
    readings[-1, days.str.fullmatch(r"\d\d-(\d-\d\d?|\d\d-\d)")] = np.nan  # with the year first, zeros are written
    times = "1970-01-01 " + parts["time"].replace("", "00:00") + parts["zone"]
    return readings[:, codes] + _days(times.str.replace("-01 24:", "-02 00:"), "mixed")


def _days(texts: pd.Index | pd.Series, form: str) -> np.ndarray:
    times = pd.DatetimeIndex(pd.to_datetime(texts, format=form, errors="coerce", utc=True)).tz_localize(None)
    return (times.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
