from pathlib import Path

import pytest

from good_backbones import UsageError
from good_backbones.config import load_yaml
from good_backbones.config.yaml_files import parse_value
from support.memory import memory_cap
from support.studies import refusal


def written(text, name="config.yaml"):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def aliases(first, repeat, levels=12):
    """A one-line mapping in which each level repeats the one before."""
    rest = (f"k{level}: &k{level} {repeat.replace('*', f'*k{level - 1} ')}" for level in range(1, levels))
    return "{" + ", ".join([f"k0: &k0 {first}", *rest]) + "}"


OVERSIZED = {
    "lists": (aliases("[1]", "[*, *, *, *, *, *]"), "5,000,000 characters"),
    "mappings": (aliases("{x: 1}", "{a: *, b: *, c: *, d: *, e: *}"), "5,000,000 characters"),
    "merges": (aliases("{x: 1}", "{<<: [*, *, *, *, *, *]}"), "5,000,000 characters"),
    "long text": (aliases("x" * 9000, "[*, *, *, *, *, *]", levels=6), "5,000,000 characters"),
    "brackets": ("[" * 5000 + "]" * 5000, "50 levels"),
    "braces": ("{a: " * 5000 + "1" + "}" * 5000, "50 levels"),
    "dashes": ("- " * 5000 + "1", "50 levels"),
    "a chain of aliases": (aliases("[1]", "[*]", levels=300), "50 levels"),
    "an alias in itself": ("&a {x: *a}", "50 levels"),
}


@pytest.mark.parametrize(("text", "limit"), OVERSIZED.values(), ids=OVERSIZED)
def test_oversized_yaml_names_the_limit(capsys, text, limit):
    import good_backbones.training.experiment  # noqa: F401  (torch is loaded before the cap)

    with memory_cap():
        assert limit in refusal(capsys, "run", "--offline", "--config_path", written(text))
        assert limit in refusal(capsys, "run", "--offline", "--set", f"train.mile_stones={text}")


def test_a_huge_file_is_not_read():
    with Path("huge.yaml").open("wb") as file:
        file.truncate(10**9)
    with memory_cap(), pytest.raises(UsageError, match="5,000,000 characters"):
        load_yaml(Path("huge.yaml"))


@pytest.mark.parametrize(
    ("files", "copies", "padding", "limit"),
    [(12, 8, 1, "1,000 includes"), (600, 1, 1, "50 deep"), (2, 20, 20_000, "5,000,000 characters")],
)
def test_includes_cannot_multiply(files, copies, padding, limit):
    written(f"x: {'y' * padding}", "0.yaml")
    for level in range(1, files + 1):
        top = written(f"includes: {[f'{level - 1}.yaml'] * copies}", f"{level}.yaml")
    with memory_cap(), pytest.raises(UsageError, match=limit):
        load_yaml(top)


def test_ordinary_aliases_and_a_file_included_twice_still_work():
    written("a: &base {lr: 1, wd: 2}\nb: {<<: *base, lr: 3}\nc: *base", "base.yaml")
    written("includes: [base.yaml]\na: {lr: 9}", "left.yaml")
    document = load_yaml(written("includes: [left.yaml, base.yaml, left.yaml]\nc: {wd: 5}"))
    assert document == {"a": {"lr": 9, "wd": 2}, "b": {"lr": 3, "wd": 2}, "c": {"lr": 1, "wd": 5}}


def test_an_impossible_date_is_bad_yaml_in_a_file_and_text_in_a_flag():
    with pytest.raises(UsageError, match=r"config\.yaml is not valid YAML: month"):
        load_yaml(written("dataset: {test_domains: 2020-13-01}"))
    assert parse_value("2020-13-01") == "2020-13-01"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("runs:~2", 1),
        ("select: id_val\nruns:~2\nthreads: 1", 2),
        ("runs~: 2", 1),
        ("train:~\n  lr: 0.1", 1),
        ("train:\n  lr:~0.1", 2),
        ("train:\n~~lr: 0.1", 2),
        ("train: {lr:~0.1}", 1),
        ("backbones:\n- backbone:~GCN", 2),
        ("backbones:\n  -~GCN", 2),
    ],
)
def test_a_non_breaking_space_is_named(text, line):
    with pytest.raises(UsageError, match=rf"(?i)line {line}\b[^\n]* has a non-breaking space"):
        load_yaml(written(text.replace("~", "\u00a0")))


def test_text_may_hold_non_breaking_spaces():
    text = "title: Table:~1~\ndescription: |\n  Note~: 5~%\n  lr:~0.1\nbackbones: [GCN~2, 'a:~b']"
    assert load_yaml(written(text.replace("~", "\u00a0")))["backbones"] == ["GCN\u00a02", "a:\u00a0b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("fence", ["", "```"])
def test_files_as_editors_save_them(encoding, fence):
    Path("study.yaml").write_bytes(f"{fence}\r\ntitle: España €\r\nruns: 2\r\n{fence}".encode(encoding))
    assert load_yaml(Path("study.yaml")) == {"title": "España €", "runs": 2}
