"""The decorators of `wherry.reader`."""

import itertools
import threading

import pytest

import wherry
from wherry import reader


def five():
    return range(5)


def test_each_gives_its_items_at_every_call():
    for made, expected in [
        (wherry.batch(five, 2), [[0, 1], [2, 3], [4]]),
        (wherry.batch(five, 2, drop_last=True), [[0, 1], [2, 3]]),
        (reader.buffered(five, 1), [0, 1, 2, 3, 4]),
        (reader.chain(reader.firstn(five, 1), reader.cache(five)), [0, 0, 1, 2, 3, 4]),
        (reader.map_readers(pow, five, five), [1, 1, 4, 27, 256]),
    ]:
        assert list(made()) == list(made()) == expected


def test_shuffle_keeps_each_item_in_its_run():
    items = list(reader.shuffle(lambda: range(100), 50)())
    assert sorted(items[:50]) + sorted(items[50:]) == list(range(100)) != items


def test_buffered_raises_its_readers_error():
    with pytest.raises(ZeroDivisionError):
        list(reader.buffered(lambda: (1 / n for n in (1, 0)), 4)())


def test_buffered_ends_its_thread_when_it_is_dropped():
    before = set(threading.enumerate())
    items = reader.buffered(itertools.count, 1)()
    assert next(items) == 0
    (thread,) = set(threading.enumerate()) - before
    items.close()
    thread.join(30)
    assert not thread.is_alive()
