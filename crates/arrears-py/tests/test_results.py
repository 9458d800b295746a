"""Saving, merging, comparing and showing."""

import html
import re
from html.parser import HTMLParser

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support import FIELDS, ROOT, changed, command, events, run

import arrears

MARKUP = "</td></svg><img src=x onerror=alert(1)>'&amp;<script>$x$"


def slower(table):
    return changed(table, at=pc.subtract(table["at"], pc.subtract(table["received"], table["at"])))


def test_the_package_and_the_command_open_each_others_profiles(small, saved, tmp_path):
    arrears.wait(small, **FIELDS).save(tmp_path / "ours")
    expected = command("disorder", saved(small), **FIELDS, save=tmp_path / "theirs")
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()
    assert arrears.load(tmp_path / "theirs").to_dict() == arrears.wait(small, **FIELDS).profile.to_dict() == expected
    first = ROOT / "crates/arrears/tests/files/version-1.profile"
    assert arrears.load(first).to_dict() == command("merge", first)


def test_saving_never_replaces_the_source(small, saved, monkeypatch):
    path = saved(small)
    monkeypatch.chdir(path.parent)
    profile, content = arrears.disorder(path.name, **FIELDS), path.read_bytes()
    monkeypatch.chdir(ROOT)
    for result in profile, profile.merge(profile):
        with pytest.raises(arrears.Error, match="part of the source"):
            result.save(path)
    assert path.read_bytes() == content


def test_merge_is_the_commands_and_changes_no_part(small, tmp_path):
    parts = [arrears.disorder(small[start : start + 1000], **FIELDS) for start in (0, 2000, 1000)]
    paths = [tmp_path / str(number) for number in range(3)]
    list(map(arrears.Profile.save, parts, paths))
    merged = parts[0].merge(parts[1], paths[2]).to_dict()
    assert merged == arrears.merge(*paths).to_dict() == command("merge", *paths)
    assert parts[0].to_dict() == arrears.load(paths[0]).to_dict()
    with pytest.raises(arrears.Error, match="profile 1 and profile 2: .* tz= is `UTC` in one"):
        parts[0].merge(arrears.disorder(small, **FIELDS, tz="Asia/Tokyo"))


def test_a_merged_value_has_all_of_its_records_or_is_overflow():
    def profile(part, users):
        table = pa.table({"at": [1774440000] * len(users), "part": [part] * len(users), "user": list(users)})
        return arrears.disorder(table, event_time="at", partition="part", by="user")

    # The first keeps users 0 to 9,999 apart, so its record of user 10,000 is in its overflow.
    crowded, sparse = profile(0, range(10_001)), profile(1, [10_000, 5])
    for merged in crowded.merge(sparse), sparse.merge(crowded):
        users = merged.to_dict()["by"]["user"]
        assert ("10000" in users, users["5"]["count"], users["(overflow)"]["count"]) == (False, 2, 2)


@pytest.mark.parametrize("options", [{}, {"wait": ["1s", "30s"], "tolerance": "300%", "floor": "1s"}])
def test_compare_is_the_commands(options, tmp_path):
    old, new = arrears.disorder(events(20_000), **FIELDS), arrears.disorder(slower(events(20_000, seed=2)), **FIELDS)
    old.save(tmp_path / "old")
    new.save(tmp_path / "new")
    comparison = old.compare(new, **options)
    assert comparison.to_dict() == command("compare", tmp_path / "old", tmp_path / "new", **options)
    assert comparison.drift == comparison.to_dict()["drift"] == (not options)
    assert not arrears.compare(tmp_path / "old", old).drift


def test_a_held_watermark_warns_and_gives_no_wait(small, saved):
    silent = small.filter((pc.field("part") != 0) | (pc.field("id") < 1000))
    with pytest.warns(arrears.Note, match="no answer to max_loss=.* partition 0.* idle_timeout="):
        result = arrears.wait(silent, **FIELDS, engine="flink", max_loss="1%").to_dict()
    assert result == command("wait", saved(silent), **FIELDS, engine="flink", max_loss="1%")
    assert "wait_ms" not in result["max_loss"]


def test_text_and_pages_are_the_commands(small, saved, tmp_path):
    path = saved(small)
    printed = run("disorder", path, **FIELDS, top=99, html=tmp_path / "page").stdout
    profile = arrears.disorder(path, **FIELDS)
    assert profile.to_text(top=99) == printed and str(profile) == profile.to_text()
    assert profile.to_html() == (tmp_path / "page").read_text().replace("`arrears wait`", "arrears.wait()")
    unexplained = arrears.disorder(ROOT / "examples/events.csv", event_time="event_time", partition="partition")
    assert "no breakdown explains it" in unexplained._repr_html_()
    for result in profile, unexplained, arrears.wait(path, event_time="at"), profile.compare(profile):
        assert not re.search(r"--[a-z]", result.to_text(top=1) + result._repr_html_())


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_a_notebook_gets_charts_and_users_text_stays_text(small):
    marked = changed(small, version=pc.if_else(pc.equal(small["version"], "5.2"), MARKUP, "plain"))
    marked = marked.rename_columns({"version": "<b>field"})
    fields = {**FIELDS, "by": "<b>field"}
    profile = arrears.disorder(marked, **fields)
    drift = profile.compare(arrears.disorder(slower(slower(marked)), **fields))
    for result in profile, arrears.wait(marked, **fields, budget="1s"), drift:
        page = Page(result._repr_html_())
        assert "svg" in page.tags and MARKUP in page.text and html.escape("<b>field") in result._repr_html_()
        assert not {"img", "script", "b", "html", "body", "link"} & set(page.tags)
        assert not any(name.startswith("on") for name, _ in page.attributes)
        assert ("class", "arrears tex2jax_ignore mathjax_ignore") in page.attributes
