"""The members of a group, each a known user or a history."""

import os
from collections.abc import Iterable, Mapping
from numbers import Number
from pathlib import Path
from typing import Any

from matinee import progress
from matinee.data.histories import Histories
from matinee.data.ids import as_id
from matinee.errors import MatineeError
from matinee.query.answers import Answers

FILES = (".csv", ".tsv", ".txt", ".zip", ".gz", ".json", ".jsonl", ".parquet", ".xlsx")


def members_of(given: Iterable[Any] | Mapping[str, Any], answers: Answers, ordered: bool) -> dict[str, Histories]:
    """Each member's history, under the given name, or else their id, their file's name or their number."""
    if isinstance(given, str | bytes | os.PathLike) or not isinstance(given, Iterable):
        raise MatineeError('a group is a list of users and histories, such as [42, {"Alien": 5}, "letterboxd.zip"]')
    people: dict[str, Histories] = {}
    for name, member in given.items() if isinstance(given, Mapping) else ((None, one) for one in given):
        own, history = _member(member, answers, ordered)
        name = own if name is None else str(name)
        people[f"person {len(people) + 1}" if name is None or name in people else name] = history
    return people


def _member(member: Any, answers: Answers, ordered: bool) -> tuple[str | None, Histories]:
    """Text is a user if there is one, and else a file if it looks like one."""
    if isinstance(member, str | Number):
        user = as_id(member)
        if user in answers.users:
            return user, answers.history(user)
        if not (isinstance(member, str) and (member.lower().endswith(FILES) or os.path.exists(member))):  # noqa: PTH110
            progress.warn(f'there is no user "{user}" in the model, so the list takes no account of them')
            return user, answers.history()
    name = Path(member).stem if isinstance(member, str | os.PathLike) else None
    return name, answers.history(None, member, ordered)
