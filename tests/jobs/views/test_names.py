"""A view's name is free text, and its columns' names are not."""

import numpy as np
import pytest
from reference_values import SETTINGS

from citehop import jobs
from citehop.jobs.views import declare_view

ONE_OF_EACH_KIND = {settings["kind"]: settings for settings in SETTINGS.values()}


@pytest.mark.parametrize("kind", ONE_OF_EACH_KIND)
def test_any_kind_of_view_may_have_a_hyphen_in_its_name(kind):
    hyphenated, plain = (declare_view(name, ONE_OF_EACH_KIND[kind]) for name in ("my-view", "my_view"))
    assert hyphenated.columns == plain.columns


@pytest.mark.parametrize("kind", ["cocitation", "diffusion", "peers", "spectral", "topics"])
def test_such_a_view_gives_its_values_under_the_names_that_it_declares(store, tmp_path, kind):
    recipe = tmp_path / "views.toml"
    recipe.write_text(f'[views.my-view]\nkind = "{kind}"\n[views.plain]\nkind = "{kind}"\n')
    jobs.define(recipe, store=store)
    hyphenated, plain = (jobs.export(name, pairs="test", to="pandas", store=store) for name in ("my-view", "plain"))
    assert list(hyphenated.columns) == [column.replace("plain_", "my_view_") for column in plain.columns]
    np.testing.assert_array_equal(hyphenated, plain)
