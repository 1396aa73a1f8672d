import itertools

import pytest

import matinee


@pytest.fixture
def write(tmp_path):
    """Put text or bytes in a file, by default one called log.csv in a folder of its own."""
    numbers = itertools.count()

    def write(content, name="log.csv"):
        path = tmp_path / str(next(numbers)) / name
        path.parent.mkdir(parents=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    return lambda content, *more, **options: matinee.read(write(content), *more, **options)


@pytest.fixture
def rows(read):
    """The pairs of a file, in order of their ids and without their strengths."""
    return lambda content, **options: read(content, **options).to_frame().drop("strength").sort("user", "item").rows()
