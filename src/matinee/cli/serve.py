def serve() -> None:
    raise NotImplementedError


def export() -> None:
    raise NotImplementedError
