"""No input gives a 500, and every answer is as the OpenAPI document says."""

import os

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis.strategies import one_of
from schemathesis.specs.openapi.checks import positive_data_acceptance
from servers import recommender

from matinee.export import export
from matinee.server import create_app


@pytest.fixture(scope="module", params=["model", "table"])
def spec(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spec")
    if request.param == "model":
        app = create_app(recommender(), events=folder / "events.sqlite", hosts=["testserver", "localhost"])
    else:
        app = create_app(export(recommender(), folder / "lists.sqlite"), hosts=["testserver", "localhost"])
    spec = schemathesis.openapi.from_asgi("/openapi.json", app)
    spec.config.checks.negative_data_rejection.expected_statuses = ["4xx"]  # 413 is a refusal too.
    return spec


def test_any_input(spec):
    for operation in spec.get_all_operations():

        @settings(max_examples=int(os.environ.get("MATINEE_EXAMPLES", "12")), phases=[Phase.generate])
        @given(one_of(operation.ok().as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode))
        def check(case):
            # A well-formed request may still name a column or an event that the model does not have.
            case.call_and_validate(excluded_checks=[positive_data_acceptance])

        check()
