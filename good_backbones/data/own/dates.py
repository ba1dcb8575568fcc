"""Read a column as dates or durations, however they are spelt."""

import re
import unicodedata
from typing import Any, get_args

import numpy as np
import pandas as pd

from .cells import Distinct, is_missing
from .options import DateOrder
from .spelling import Spelling
from .table import Column, Table, quoted

ORDERS = get_args(DateOrder)

_LONGEST = 90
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
_ZONES = {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ZONES |= {"ut": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3, "jst": 9, "aest": 10, "aedt": 11}
_REWRITES: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(r" \([a-z ]+\)$|(?<=\d)(st|nd|rd|th)( of)?\b| at(?= \d)"), ""),
    (re.compile(r"(?<=/\d{4}):"), " "),  # a web server's log
    (re.compile(r"(?<=[a-z]{3})(\s+\d\d?) (\d\d?:\d\d.*?) (\d{4})\b"), r"\1 \3 \2"),  # ctime has the year last
    (re.compile(rf" ({'|'.join(_ZONES)})$"), lambda zone: f" {_ZONES[zone[1]]:+03}00"),
]
_UNIT = r"[\d.]+ ?(days?|hours?|hr|minutes?|min|seconds?|sec|ms)"
_DURATION = re.compile(
    rf"-?(({_UNIT},? ?)+(\+?\d+:\d\d:[\d.]+)?|\d+:\d\d:\d\d(\.\d+)?|([\d.]+[dhms] ?){{2,4}}"
    r"|P(?=.)(\d+W)?(-?\d+D)?(T(\d+H)?(\d+M)?([\d.]+S)?)?)"
)
"""A single letter is no unit: 3m may be metres, and 2d a drawing."""


def read_durations(table: Table, column: Column, required: bool = False) -> np.ndarray | None:
    """Days with NaN where a value is missing, or None if the column holds anything else."""
    distinct = Distinct.of(column)
    if not required and not all(is_missing(text) or _DURATION.fullmatch(text) for text in distinct.texts):
        return None
    # Without a unit, pandas would take a number for nanoseconds.
    texts = [text if re.search("[:a-zA-Z]", text) else "" for text in distinct.texts]
    texts = [re.sub(r"(?<=\d)d\b|(?<=\d)d(?=\d)", "D", text) for text in texts]
    days = (pd.to_timedelta(pd.Series(texts, dtype=object), errors="coerce") / pd.Timedelta(days=1)).to_numpy()
    if required:
        distinct.are_all(days[None], True, table, column, "is not a duration, such as 2 days 01:30:00. Correct it.")
    return days[distinct.codes] if (distinct.missing | ~np.isnan(days)).all() else None


def read_dates(
    table: Table,
    column: Column,
    order: DateOrder | None,
    required: bool = False,
    remedy: str = "",
    spelling: Spelling | None = None,
    rewrite: bool = True,
) -> np.ndarray | None:
    """Days since 1970 with NaN where a value is missing, or None if the column is mostly other text."""
    distinct = Distinct.of(column)
    readings, spelling = date_readings(distinct.texts, rewrite), spelling or Spelling()
    if not distinct.are_all(readings, required, table, column, f"is not a date, in a column of dates. {remedy}"):
        return None
    valid, readable = ~np.isnan(readings), ~distinct.missing
    possible = [index for index in range(len(ORDERS)) if valid[index, readable].all()]
    if not possible:
        position, text = distinct.first(readable & ~max(valid, key=distinct.count))
        raise table.error(position, column, f"{quoted(text)} has day and month in another order than other rows.")
    doubtful = readable & (readings[possible] != readings[possible[0]]).any(axis=0)
    if doubtful.any() and (known := order or spelling.recall(table, column, _shown_order)):
        possible = [index for index in possible if ORDERS[index] == known] or possible
    if doubtful.any() and len(possible) > 1:
        position, text = distinct.first(doubtful)
        choices = " or ".join(ORDERS[index] for index in possible)
        cause = f"the order of day, month and year in {quoted(text)} is unclear."
        raise table.error(position, column, f"{cause} Give --set dataset.date_order={choices}.")
    spelling.keep(table, column, ORDERS[possible[0]] if len(possible) == 1 else "")
    return readings[possible[0]][distinct.codes]


def _shown_order(column: Column) -> str:
    valid = ~np.isnan(date_readings(Distinct.of(column).texts))
    possible = np.flatnonzero(valid[:, valid.any(axis=0)].all(axis=1))
    return ORDERS[possible[0]] if len(possible) == 1 else ""


def _match(text: str, rewrite: bool) -> re.Match[str] | None:
    text = unicodedata.normalize("NFKC", text).casefold()
    for pattern, replacement in _REWRITES if rewrite and len(text) < _LONGEST else ():
        text = pattern.sub(replacement, text)
    return _DATE.fullmatch(text)


def date_readings(texts: list[str], rewrite: bool = True) -> np.ndarray:
    """The values under each of `ORDERS`, or NaN. `rewrite` admits the forms of mail, logs and prose."""
    found = [_match(text, rewrite) for text in texts]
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
