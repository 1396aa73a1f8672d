def evaluate() -> None:
    raise NotImplementedError


def tune() -> None:
    raise NotImplementedError
