import inspect

import harness


def test_help_shows_a_functions_settings_and_what_it_returns():
    signature = inspect.signature(harness.load)
    assert "folder" in signature.parameters
    assert signature.return_annotation is harness.Fitted
