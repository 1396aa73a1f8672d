"""Numbers, names and values as messages give them."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200]


def shown(value: object, width: int = 60) -> str:
    """A cell as an error quotes it: short, and on one line."""
    text = " ".join(str(value).split())
    text = text.removesuffix(".0") if isinstance(value, float) else text
    return f'"{text}"' if len(text) <= width else f'"{text[:width]}..."'


def listed(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(shown(name, 250)[1:-1] for name in names[:most]) + more


def all_of(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
