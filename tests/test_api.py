"""Every option of the public functions can be seen by `help()`, editors and type checkers."""

import inspect
import re
from dataclasses import fields

import pytest

import knnframe as kf
from knnframe import features, settings
from knnframe.settings import Settings

FUNCTIONS = [kf.fit, kf.evaluate, kf.tune, kf.audit]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_signature_has_every_setting_with_its_default(function):
    parameters = inspect.signature(function).parameters
    defaults = {each.name: each.default for each in fields(Settings)}
    assert {name: parameters[name].default for name in defaults} == defaults
    assert all(each.kind != each.VAR_KEYWORD for each in parameters.values())


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_docstring_has_an_entry_for_every_parameter(function):
    section = re.search(r"Parameters\n-+\n(.*?)\n\nReturns", inspect.getdoc(function), re.S)[1]
    entries = ", ".join(re.findall(r"^\w+(?:, \w+)*", section, re.M)).split(", ")
    assert sorted(entries) == sorted(inspect.signature(function).parameters)


def test_the_settings_name_the_scales_that_there_are():
    assert tuple(features.SCALES) == settings.SCALES
