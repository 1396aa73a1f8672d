"""Texts with several items on a line, or with a heading above each block of lines."""

import re
from collections import Counter

import numpy as np
import polars as pl

from matinee.data.reading.layout import NUMBER, first_lines, records
from matinee.data.reading.names import HEADER_WORDS, plain
from matinee.data.reading.tables import Table
from matinee.data.reading.texts import Text
from matinee.errors import MatineeError
from matinee.words import shown

MARK = r"[,;|\t]|::"
WIDEST_LOG = 5  # Shorter lines of numbers may be a log whose last fields are optional.


def open_lists(name: str, text: Text) -> Table | None:
    """One basket a line, or a user and then their items, as a log. None if the text is neither."""
    sample = first_lines(text)
    separator = max(",;\t", key=lambda mark: sample.count(mark.encode()))
    separator = separator if separator.encode() in sample else " "
    lines = [line for line in _cells(sample, separator) if line]
    is_headed = bool(lines) and _numbers_places(lines)
    if not _are_lists(lines := lines[is_headed:]):
        return None
    firsts = [line[0] for line in lines]
    has_users = len(set(firsts)) == len(firsts) > 4 and all(re.search(r"\d", first) for first in firsts)
    lines = _cells(text, separator)[is_headed:]
    owners = np.repeat(np.arange(len(lines)), [len(line[has_users:]) for line in lines])
    items = [item for line in lines for item in line[has_users:]]
    if has_users:
        users = pl.Series([line[0] if line else None for line in lines]).gather(owners)
        return Table(name, pl.LazyFrame({"user": users, "item": items}), shape="user")
    return Table(name, pl.LazyFrame({"user": owners + 1, "item": items, "basket": owners + 1}), shape="basket")


def _cells(text: Text, separator: str) -> list[list[str]]:
    return [[cell for cell in map(str.strip, line) if cell] for line in records(text, separator, True)]


def _numbers_places(lines: list[list[str]]) -> bool:
    """Whether the first line is a header such as `Item 1,Item 2,Item 3`."""
    stems = {re.sub(rf"{at}$", "", cell) for at, cell in enumerate(lines[0], 1)}
    return len(stems) == 1 < len(lines[0]) and set(lines[0]).isdisjoint(cell for line in lines[1:] for cell in line)


def _are_lists(lines: list[list[str]]) -> bool:
    """Lines of many lengths, with no header, whose items turn up in different places."""
    widths = Counter(map(len, lines))
    if any(len(HEADER_WORDS.intersection(map(plain, line))) > 1 for line in lines[:10]):
        return False
    if len(widths) < 3 or max(widths.values()) > 0.7 * len(lines):  # In a log, no event is also a user.
        thirds = {line[2] for line in lines if len(line) > 2 and not re.search(r"\d", line[2])}
        return 2 * len(thirds & {line[0] for line in lines}) > len(thirds) > 2
    if lines[0][0].endswith(":"):
        return False
    numbers = [cell for line in lines for cell in line if NUMBER.fullmatch(cell)]
    if numbers and ((max(widths) <= WIDEST_LOG and len(widths) < 4) or not all(map(str.isdecimal, numbers))):
        return False
    places = Counter(cell for cell, _ in {(cell, at) for line in lines for at, cell in enumerate(line)})
    if len(numbers) == sum(map(len, lines)):
        return len(widths) > 3
    if not any(re.search(r"\d", cell) for line in lines for cell in line) and max(widths) > 3:
        return True  # A log has no more than three words to a row: the user, the item and an event.
    return sum(count > 1 for cell, count in places.items() if not NUMBER.fullmatch(cell)) > 0.1 * len(places)


def _heads_blocks(lines: list[str]) -> bool:
    """Whether the first line is one of several headings, or counts the lines up to the next."""
    if lines[0].endswith(":") and not lines[1].endswith(":") and sum(line.endswith(":") for line in lines) > 1:
        return True
    marks = [re.findall(MARK, line) for line in lines]
    cells = [[cell.strip() for cell in re.split(MARK, line)] for line in lines]
    if len(marks[0]) > len(marks[1]) or not (re.search(r"\d", lines[0]) and re.fullmatch(r"\d\S*", cells[1][0])):
        return False
    if marks[0] == marks[1]:
        return _counts_blocks(cells)
    heads = [at for at, line in enumerate(lines) if marks[at] == marks[0] and re.search(r"\d", line)]
    size = heads[1] - 1 if len(heads) > 1 else len(lines) - 1
    is_counted = cells[0][1:] == [str(size)] and size > 1
    is_apart = not marks[0] or set(marks[0]).isdisjoint(marks[1])  # And not merely a row that lacks its last cell.
    return lines[0].endswith(":") or is_counted or (is_apart and len(heads) > 1)


def _counts_blocks(cells: list[list[str]]) -> bool:
    """Whether the lines begin with an id and a count, as many lines of others, the next id and its count, and so on."""
    at, ids = 0, list[int]()
    while at + 1 < len(cells) and len(cells[at]) == 2 and all(map(str.isdecimal, cells[at])):
        if not int(cells[at][1]) or cells[at + 1][0] == cells[at][0]:
            break
        ids.append(int(cells[at][0]))
        at += 1 + int(cells[at][1])
    return len(ids) > 2 and at >= len(cells) - 1 and ids == list(range(ids[0], ids[0] + len(ids)))


def refuse_blocks(name: str, text: Text) -> None:
    """As in the Netflix Prize's files, where the line "1:" stands above the ratings of film 1."""
    lines = first_lines(text).decode().strip().split("\n")
    if len(lines) > 1 and _heads_blocks([line.strip(" ,;\t") for line in lines]):
        raise MatineeError(
            f"{name}, line 1: {shown(lines[0])} heads a block of lines; "
            "write its id on each line of its block, under a header such as item,user,rating,date"
        )
