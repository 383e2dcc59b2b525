"""Every public function has an example in its docstring, and every example in the source runs."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import citehop

ROOT = Path(__file__).parents[2]
MODULES = [
    import_module(".".join(("citehop", *path.relative_to(ROOT).with_suffix("").parts)).removesuffix(".__init__"))
    for folder in ("jobs", "models", "featurestore", "engine", "schemas", "data")
    for path in (ROOT / folder).rglob("*.py")
    if ">>>" in path.read_text()
]
EXAMPLES = {
    test.name: test
    for module in (citehop, *MODULES)
    for test in doctest.DocTestFinder().find(module, globs={"citehop": citehop, **vars(module)})
    if test.examples
}


@pytest.mark.parametrize("name", sorted(EXAMPLES))
def test_example(name, notebook):
    report = []
    assert not doctest.DocTestRunner(verbose=False).run(EXAMPLES[name], out=report.append).failed, "".join(report)


def test_every_public_function_has_one():
    methods = [getattr(citehop.Recommender, name) for name in ("recommend", "recommend_all", "like", "features")]
    verbs = [getattr(citehop, name) for name in dir(citehop.jobs)]
    engine = [getattr(citehop.engine, name) for name in dir(citehop.engine)]
    functions = [*verbs, *engine, *methods, citehop.Store.sql, citehop.Store.features]
    assert {f"{function.__module__}.{function.__qualname__}" for function in functions} - EXAMPLES.keys() == set()
