from matinee.cli.options import Source, with_source


@with_source
def inspect(source: Source) -> None:
    """Describe a log before you fit it."""
    source.read()
