"""What an editor, `help` and a typing slip meet."""

import inspect
import pydoc
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

import citehop
from citehop.featurestore import Store
from citehop.jobs.cli import main
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.views.python import Signature
from citehop.schemas.figures import Figures
from citehop.schemas.training import TrainConfig

VERBS = sorted(set(dir(citehop.jobs)) - {"memory_budget", "show_progress"})
CONFIGS = {
    **dict.fromkeys(("train", "run", "demo"), TrainConfig),
    **dict.fromkeys(("recommend", "recommender", "topn"), ListConfig),
    "rank": RankConfig,
    "define": Signature,
}


def test_the_package_gives_the_same_functions_and_help_lists_them():
    page = pydoc.plain(pydoc.render_doc(citehop))
    for name in dir(citehop.jobs):
        assert getattr(citehop, name) is getattr(citehop.jobs, name)
        assert name in dir(citehop)
        assert name in citehop.__doc__
        assert f"    {name}(" in page
        assert f"import {name} as {name}\n" in Path(citehop.jobs.__file__).read_text(), "editors would not know it"
    assert citehop.Store is Store
    assert {"add_pairs" if name == "pairs" else name for name in main.list_commands(None)} <= set(VERBS)


def test_importing_loads_no_library():
    program = "import citehop, sys; assert not {'numpy', 'pyarrow', 'pydantic', 'click'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("name", VERBS)
def test_every_keyword_and_result_is_typed(name):
    verb = getattr(citehop, name)
    signature = inspect.signature(verb)
    for parameter in signature.parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD
        assert parameter.annotation not in (Any, parameter.empty), parameter.name
    assert signature.return_annotation not in (Any, dict[str, Any], Figures, signature.empty)
    assert "pyarrow" not in str(signature.return_annotation), "a table is returned through `to`"
    with pytest.raises(TypeError, match=rf"{name}\(\) has no keyword 'stoer'. Did you mean store"):
        verb(stoer="x")


@pytest.mark.parametrize("name", CONFIGS)
def test_the_keywords_are_the_configs_settings(name):
    verb, fields = getattr(citehop, name), CONFIGS[name].model_fields
    keywords, own = inspect.signature(verb).parameters, inspect.signature(verb.__wrapped__).parameters
    assert fields.keys() <= keywords.keys()
    assert keywords.keys() - own.keys() - {"features"} <= fields.keys()
    if "trees" in fields:
        assert f"trees={fields['trees'].default} " in verb.__doc__


def test_ablate_takes_the_settings_of_every_kind_of_model():
    assert {name for config in (TrainConfig, ListConfig, RankConfig) for name in config.model_fields} <= set(
        inspect.signature(citehop.ablate).parameters
    )


def test_run_takes_all_that_ingest_takes():
    keywords = [inspect.signature(verb).parameters.keys() for verb in (citehop.ingest, citehop.run)]
    assert keywords[0] - keywords[1] == {"paths"}


def test_a_method_suggests_too(store):
    with pytest.raises(
        citehop.CitehopError, match=r"Store.features\(\) has no keyword 'batch'. Did you mean batch_rows"
    ):
        store.features("counts", "test", batch=5)


@pytest.mark.parametrize(
    ("verb", "given", "message"),
    [
        ("train", {"pairs": pd.DataFrame({"author": [1]})}, "`pairs` takes a pair set's name.*add_pairs"),
        ("train", {"features": ["counts"]}, r"`features` must be text, not \['counts'\]"),
        ("score", {"model": Figures()}, "`model` must be text, not this Figures"),
        ("score", {"threshold": "high"}, "`threshold` must be a number, not 'high'"),
        ("score", {"keep_features": "no"}, "`keep_features` must be True or False, not 'no'"),
        ("ingest", {"columns": ["user", "item"]}, "`columns` must be a dict, not"),
        ("define", {"overrides": "counts.top_k=1"}, "`overrides` must be a dict, not"),
        ("topn", {"top": [5, 2.5]}, "`top` must be a whole number, not 2.5"),
        ("recommend", {"since": np.nan}, "`since` must be a whole number, not nan"),
        ("recommend", {"authors": pd.DataFrame({"author": [1]})}, "`authors` must be .* not this DataFrame"),
        ("explain", {"author": 1}, r"explain\(\): missing .* 'paper'"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused_by_its_keyword(verb, given, message, tmp_path):
    with pytest.raises(citehop.CitehopError, match=message):
        getattr(citehop, verb)(**given, store=tmp_path)
