"""From a tag in a file to its class.

A file only chooses among Matinee's own models and the installed ones: no text of it is ever imported. Importing a
model must define every class that it stores.
"""

from contextlib import suppress
from typing import Any

from matinee.errors import MatineeError
from matinee.models.registry import MODELS, installed, model_class
from matinee.stored import Stored, is_built_in


def build(tag: str, held: dict[str, Any]) -> Any:
    cls = outside_class(tag) if "." in tag else built_in_class(tag)
    try:
        return cls(**held)
    except TypeError as error:
        if is_built_in(cls):
            raise
        raise MatineeError(f"{cls.tag} has changed since the model was saved ({error}); fit it again") from error


def built_in_class(tag: str) -> type[Any]:
    """A model's settings are stored first and tagged with its name, so as a rule only that model is imported."""
    for name in sorted(MODELS, key=lambda name: name != tag):
        if tag not in Stored.classes:
            model_class(name)
    if tag not in Stored.classes:
        raise MatineeError(f'the model file holds a "{tag}", which this Matinee does not know; upgrade Matinee')
    return Stored.classes[tag]


def namesakes(tag: str) -> list[type[Any]]:
    """The outside classes defined so far whose tags end like this one, whatever their module."""
    name = tag.rpartition(".")[2]
    return [cls for cls in Stored.classes.values() if not is_built_in(cls) and cls.tag.rpartition(".")[2] == name]


def outside_class(tag: str) -> type[Any]:
    """The class of that module and name, or else the only one of that name: a script's `__main__` gets imported."""
    for name, entry in installed().items():
        if tag not in Stored.classes and entry.module.partition(".")[0] == tag.partition(".")[0]:
            model_class(name)
    if tag in Stored.classes:
        return Stored.classes[tag]
    for name in installed():
        if not namesakes(tag):
            with suppress(MatineeError):  # An unrelated package may be broken.
                model_class(name)
    match namesakes(tag):
        case [only]:
            return only
        case []:
            raise MatineeError(
                f'the model file holds a "{tag}"; import the module that defines it, then load, or install it with '
                "an entry point in the group matinee.models"
            )
        case several:
            choices = " or ".join(cls.tag for cls in several)
            raise MatineeError(f'the model file holds a "{tag}", which may be {choices}; import only one of them')
