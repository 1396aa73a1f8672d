"""Naming the models of a comparison. `item-knn:neighbors=50,shrink=0` is both a label and a way to ask for one."""

from collections.abc import Iterable, Mapping
from typing import Any

from matinee.models.base import Model, as_model
from matinee.models.settings import settings_of

Models = Model | str | Iterable[Model | str] | Mapping[str, Model | str]


def changed(model: Model) -> dict[str, Any]:
    """The settings that are not at their defaults."""
    declared = settings_of(type(model)).items()
    return {name: getattr(model, name) for name, setting in declared if getattr(model, name) != setting.default}


def as_text(value: Any) -> str:
    """A setting's value as `--set` takes it."""
    return str(value).lower().removesuffix(".0")


def label(model: Model) -> str:
    settings = ",".join(f"{name}={as_text(value)}" for name, value in changed(model).items())
    return f"{model.name}:{settings}" if settings else model.name


def labeled(models: Models) -> dict[str, Model]:
    if isinstance(models, Mapping):
        return {str(name): as_model(model) for name, model in models.items()}
    given = models if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    return {label(model): model for model in map(as_model, given)}
