"""The notes are part of the stored format, so their names and their JSON must stay."""

import contextlib

import pytest

from crawler.frontier import notes
from crawler.frontier.sqlite import Sqlite

FORMAT_2 = [
    (notes.TOKEN, "token", b'"c037dc9d7d38"', "c037dc9d7d38"),
    (notes.RUN, "run", b"3", 3),
    (notes.OUTCOME, "outcome", b'"limit"', "limit"),
    (notes.GENERATION, "generation", b"2", 2),
    (notes.SEED_FILE, "seed file", b'"1:2"', "1:2"),
    (notes.SEEDS_STORED, "seeds stored", b"2000", 2000),
    (notes.SETTINGS, "settings", b'{"delay":0.5}', {"delay": 0.5}),
    (notes.SETTINGS_CHANGED, "settings changed", b'["follow"]', {"follow"}),
    (notes.LIMITS_SINCE, "limits since", b"1.5", 1.5),
    (notes.SCOPE_JUDGED, "scope judged", b"4", 4),
    (notes.TRAPS_JUDGED, "traps judged", b"5", 5),
    (notes.REFRESH, "refresh", b'"unfinished"', "unfinished"),
    (notes.REFRESH_BEGAN, "refresh began", b"2.5", 2.5),
    (notes.SUBREQUESTS_SINCE, "sub-requests since", b"3.5", 3.5),
]


@pytest.fixture
def db():
    with contextlib.closing(Sqlite(None, create=True)) as db:
        yield db


@pytest.mark.parametrize(("note", "name", "stored", "value"), FORMAT_2)
def test_a_note_is_read_and_written_as_format_2_has_it(db, note, name, stored, value):
    db.rows("INSERT INTO notes VALUES (?, ?)", name, stored)
    assert note.read(db) == value
    note.write(db, note.read(db))
    assert db.rows("SELECT * FROM notes") == [(name, stored)]


def test_a_plan_of_format_2_has_no_max_age(db):
    db.rows("INSERT INTO notes VALUES ('refresh plan', ?)", b'[["a.test"],true]')
    assert notes.REFRESH_PLAN.read(db) == ({"a.test"}, True, None, 0.0)


def test_changing_a_default_does_not_reach_the_next_crawl(db):
    notes.SETTINGS_CHANGED.read(db).add("delay")
    assert notes.SETTINGS_CHANGED.read(db) == set()
