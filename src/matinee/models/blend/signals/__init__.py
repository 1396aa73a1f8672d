"""The signals. Each module's `fit` yields its parts with their default weights, or nothing where it does not apply.

To add a signal, write such a module and list it here. Weights are stored by name, so the order does not matter.
"""

from matinee.models.blend.signals import (
    columns,
    era,
    graph_filter,
    neighbors,
    peers,
    popularity,
    precedents,
    ratings,
    regressions,
    sequence,
    spectrum,
    trends,
    unrated,
)

OF_LOG = (popularity, ratings, trends, regressions, sequence, precedents, neighbors, spectrum, graph_filter, peers)
OF_CATALOG = (era, columns, unrated)  # These are quick, so they are made again on loading and when items change.
