"""What a column is taken for: periods, dates, durations, tags, Categoricals and labels, and their spelling."""

import calendar
from datetime import timedelta
from email.utils import format_datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from good_backbones import UsageError, describe
from good_backbones.data.columns import Columns
from good_backbones.data.own import read_own_graph

COUNT = 120
ROWS = np.arange(COUNT)
NODES = pd.DataFrame({"id": ROWS, "label": ROWS // 7 % 2, "a": np.sin(ROWS).round(2)})
EDGES = pd.DataFrame({"source": ROWS, "target": (ROWS + 1) % COUNT})
MONTHS = pd.date_range("2023-07-01", periods=12, freq="MS")
QUARTERS = [(quarter, year) for year in (2022, 2023, 2024) for quarter in (1, 2, 3, 4)]
TIMES = pd.Timestamp("2023-01-01 09:05:00", tz="UTC") + pd.to_timedelta(ROWS * 77, "h")


def cycled(values):
    return [values[row % len(values)] for row in ROWS]


def given(form, nodes, edges=EDGES, separator=","):
    if form == "frames":
        return nodes, edges
    (folder := Path(f"{form}{len(list(Path().iterdir()))}").resolve()).mkdir()
    for name, table in (("nodes", nodes), ("edges", edges)):
        if form == "csv":
            table.to_csv(folder / f"{name}.csv", index=False, sep=separator)
        else:
            table.to_parquet(folder / f"{name}.parquet", row_group_size=50)
    return folder


def read(form="csv", options=None, **columns):
    return read_own_graph(given(form, NODES.assign(**columns)), **options or {})


def values_of(data, name):
    columns = Columns.of(data)
    return columns.unscaled(data.graphs[0].x)[:, columns.names.index(name)]


def notes(data):
    return " ".join(data.notes)


@pytest.mark.parametrize(
    ("names", "has_year"),
    [
        (calendar.month_abbr[1:], False),
        ([name.upper() for name in calendar.month_name[1:]], False),
        (["Januar", "Februar", "März", "April", "Mai", "Juni", "Juli", "Oktober", "Dezember"], False),
        (["janv.", "févr.", "mars", "avr.", "juin", "juil.", "août", "déc."], False),
        (calendar.day_name[:], False),
        (calendar.day_abbr[:], False),
        (list(MONTHS.strftime("%b-%y")), False),
        (list(MONTHS.strftime("%Y %B")), True),
        ([f"Q{quarter} {year}" for quarter, year in QUARTERS], True),
        ([f"{year}Q{quarter}" for quarter, year in QUARTERS], True),
        ([f"Q{quarter} FY{year}" for quarter, year in QUARTERS], True),
        ([f"{quarter}Q{year % 100}" for quarter, year in QUARTERS], False),
        ([f"W{week} {year}" for year in (2023, 2024) for week in (2, 9, 10, 51)], True),
        ([f"{term} {year}" for year in (2022, 2023, 2024) for term in ("Spring", "Fall")], True),
        (["90 min", "2 hours", "1 day", "36 hours", "7 days"], True),
    ],
)
def test_periods_are_split_in_their_order_in_time(names, has_year):
    data = read(options={"domain": "when"}, when=cycled(names))
    np.testing.assert_array_equal(data.graphs[0].domain_id, ROWS % len(names))
    assert names[-1] in data.graphs[0].group
    assert ("order of the calendar" in notes(data)) != has_year
    assert "alphabet" not in notes(data)
    assert "sees the future" not in notes(data)


def test_held_out_periods_before_the_training_ones_are_noted():
    options = {"domain": "when", "val_domains": "Q1 2022", "test_domains": "Q2 2022"}
    data = read(options=options, when=cycled([f"Q{quarter} {year}" for quarter, year in QUARTERS]))
    assert "(Q3 2022 to Q4 2024) that are later than test nodes (Q2 2022)" in notes(data)


@pytest.mark.parametrize(
    "names", [["low", "mid", "high", "top"], ["Jan 15", "Jan 28", "Feb 15", "Feb 28"], ["May", "June", "Rose", "Ivy"]]
)
def test_a_split_in_the_order_of_the_alphabet_says_so(names):
    assert f"alphabet: {', '.join(sorted(names))}." in notes(read(options={"domain": "kind"}, kind=cycled(names)))
    options = {"domain": "kind", "val_domains": names[0], "test_domains": names[1]}
    assert "alphabet" not in notes(read(options=options, kind=cycled(names)))


@pytest.mark.parametrize(
    "spell",
    [
        lambda time: time.strftime("%a %b %d %H:%M:%S +0000 %Y"),
        lambda time: time.ctime(),
        lambda time: time.tz_convert("America/New_York").strftime("%a %b %d %H:%M:%S %Z %Y"),
        lambda time: time.tz_convert("Europe/Paris").strftime("%a %b %d %H:%M:%S %Y %z"),
        lambda time: format_datetime(time.to_pydatetime(), usegmt=True),
        lambda time: format_datetime(time.tz_convert("Europe/Paris").to_pydatetime()) + " (CET)",
        lambda time: time.strftime("%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)"),
        lambda time: time.strftime("%A, %B %dth, %Y at %I:%M %p"),
        lambda time: time.strftime("%d/%b/%Y:%H:%M:%S +0000"),
    ],
)
def test_dates_of_mail_logs_and_prose(spell):
    data = read(options={"domain": "when"}, when=list(map(spell, TIMES)))
    np.testing.assert_array_equal(data.graphs[0].columns["when"], TIMES.tz_localize(None))


@pytest.mark.parametrize(
    ("form", "spell"),
    [
        *((form, pd.Timedelta) for form in ("csv", "frames", "parquet")),
        ("csv", str),
        ("csv", lambda span: pd.Timedelta(span).isoformat()),
        ("csv", lambda span: f"{span.days}d {span.seconds // 60}m" if span.days > 0 else str(span)),
    ],
)
def test_a_duration_is_one_number(form, spell):
    spans = [timedelta(minutes=int(row) * 317 - 2000) for row in ROWS]
    data = read(form, age=list(map(spell, spans)))
    assert (data.num_features, data.encoding["format"]) == (2, 3)
    np.testing.assert_allclose(values_of(data, "age"), [span / timedelta(days=1) for span in spans], atol=1e-4)
    with pytest.raises(UsageError, match="'12' is not a duration"):
        read(options={"encoding": data.encoding}, age=cycled(["1 day", "12"]))


@pytest.mark.parametrize(
    "names", [["2d", "3d"], ["30 days", "60 days", "never"], ["Lyon, FR", "Nice, FR", "Bonn, DE", "Ulm, DE"]]
)
def test_categories_that_resemble_durations_or_tags_stay_categories(names):
    data = read(kind=cycled(names))
    assert (data.encoding["features"][1]["categories"], data.encoding["format"]) == (sorted(names), 1)


TAGS = ["big", "dark red", "old", "wet"]
HAS_TAG = (ROWS[:, None] >> np.arange(4)) % 2
LISTS = [[tag for tag, has in zip(TAGS, row, strict=True) if has] for row in HAS_TAG]


@pytest.mark.parametrize(
    ("form", "spell"),
    [("csv", "|".join), ("csv", "; ".join), ("csv", ",".join), ("csv", str), ("frames", list), ("parquet", list)],
)
def test_each_tag_is_a_feature(form, spell, caplog):
    data = read(form, tags=list(map(spell, LISTS)))
    np.testing.assert_array_equal(data.graphs[0].x[:, 1:], HAS_TAG)
    assert Columns.of(data).label(2) == "'tags: dark red'"
    assert not caplog.text
    for tags, expected in ((["wet", "Big", "new"], [1, 0, 0, 1]), (["old"], [0, 0, 1, 0]), ([], [0, 0, 0, 0])):
        new = read(form, {"encoding": data.encoding}, tags=cycled([spell(tags)]))
        np.testing.assert_array_equal(new.graphs[0].x[:, 1:], [expected] * COUNT)
    assert "never saw these tags, which are left out: 'new'." in caplog.text


@pytest.mark.parametrize("form", ["frames", "parquet"])
def test_a_categorical_keeps_its_type_and_order(form):
    sizes = ["tiny", "small", "medium", "large", "huge"]
    columns = {
        "shop": pd.Categorical(cycled([10, 20, 35])),
        "size": pd.Categorical(cycled(sizes), ["unused", *sizes], ordered=True),
        "label": pd.Categorical(cycled(["low", "high", None, "mid"]), ["low", "mid", "high"], ordered=True),
    }
    data = read(form, {"domain": "size"}, **columns)
    assert data.encoding["features"][1]["categories"] == ["10", "20", "35"]
    assert data.class_names == ("low", "mid", "high")
    labelled = ROWS % 4 != 2
    np.testing.assert_array_equal(data.graphs[0].y[labelled], columns["label"].codes[labelled])
    np.testing.assert_array_equal(data.graphs[0].domain_id[labelled], ROWS[labelled] % 5)
    assert "alphabet" not in notes(data)
    days = pd.Categorical(TIMES.strftime("%d %b %Y"))
    np.testing.assert_array_equal(read(form, {"domain": "day"}, day=days).graphs[0].domain_id, ROWS)


@pytest.mark.parametrize(
    ("labels", "doubtful"),
    [
        (["1", "2", "unknown"], "unknown"),
        (["0", "1", "pending"], "pending"),
        (["cat", "dog", "Unlabeled"], "Unlabeled"),
        (["1", "2", "3+"], None),
        (["cat", "dog", "other"], None),
    ],
)
def test_a_label_that_may_mean_none_is_noted(labels, doubtful, caplog):
    assert len(read(label=cycled(labels)).class_names) == 3
    assert (f"dataset.unlabelled=['{doubtful}']" in caplog.text) if doubtful else not caplog.text


def test_labels_that_look_like_amounts_name_regression():
    for amounts in (np.where(ROWS % 6, 0, ROWS * 1.37).round(2), np.where(ROWS % 6, 0, ROWS**2)):
        assert "--task regression" in notes(read(label=amounts))
    with pytest.raises(UsageError, match="--task regression"):
        read(label=ROWS * 1.5)
    for classes in (ROWS % 40, ROWS % 12 * 100, ROWS % 9 / 2):
        assert "regression" not in notes(read(label=classes))


@pytest.mark.parametrize(("form", "day"), [("%d/%m/%Y", "2024-02-01"), ("%m/%d/%Y", "2024-01-02")])
def test_the_order_of_dates_is_kept_unless_a_table_shows_another(form, day):
    trained = {"encoding": read(born=TIMES.strftime(form), seen=TIMES.strftime(form)).encoding}

    def seen(born):
        days = values_of(read(options=trained, born=born, seen="01/02/2024"), "seen")
        return str(np.datetime64(round(days[0]), "D"))

    assert seen("03/04/2020") == seen("2020-04-03") == day
    assert (seen("23/04/2020"), seen("04/23/2020")) == ("2024-02-01", "2024-01-02")


def test_the_decimal_mark_is_kept_unless_a_table_shows_another():
    def table(separator, a, b, weight, encoding=None):
        nodes, edges = NODES.assign(a=cycled(a), b=cycled(b)), EDGES.assign(weight=weight)
        return read_own_graph(given("csv", nodes, edges, separator), encoding)

    german = table(";", ["0,5", "2,25"], ["900", "5"], "0,5").encoding
    new = table(";", ["1,250"], ["1.250"], "1,500", german)
    assert [values_of(new, "a")[0], values_of(new, "b")[0]] == pytest.approx([1.25, 1250])
    assert new.graphs[0].edge_weight[0] == 1.5
    assert values_of(table(";", ["0.5"], ["1.250"], "1", german), "b")[0] == pytest.approx(1.25, abs=1e-3)
    with pytest.raises(UsageError, match="for decimals or for thousands"):  # another program wrote it
        table(",", ["1.250"], ["7"], "1", german)
    english = table(",", ["0.5", "2.25"], ["900", "5"], "1").encoding
    assert values_of(table(",", ["1,250"], ["7"], "1", english), "a")[0] == pytest.approx(1250)


def test_describe_lists_periods_in_their_order():
    found = describe((NODES.assign(month=cycled(calendar.month_abbr[1:11])), EDGES), domain="month")
    assert found.by_split["ood_test"]["domain_values"] == "Sep, Oct"


def test_the_table_of_a_run_without_a_reading_is_read_as_it_was_trained():
    columns = {"age": cycled(["1 days", "2 days"]), "shop": pd.Categorical(cycled([10, 20, 35]))}
    columns |= {"tags": list(map("|".join, LISTS)), "month": cycled(calendar.month_abbr[1:11])}
    data = read("frames", {"earlier_rules": True, "domain": "month", "fill_missing": "zero"}, **columns)
    assert [one["kind"] for one in data.encoding["features"]] == ["number", "category", "number", "category"]
    assert "Aug" in data.graphs[0].columns["month"][data.graphs[0].masks["train"]]
    new = read("frames", {"encoding": data.encoding, "fill_missing": "zero"}, **columns)
    np.testing.assert_array_equal(new.graphs[0].x, data.graphs[0].x)
