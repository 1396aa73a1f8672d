"""The HTTP service: an API and a web page over a model, or two look-ups over a table."""

from matinee.server.app import create_app

__all__ = ["create_app"]
