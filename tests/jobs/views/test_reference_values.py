import pytest
from reference_values import SETTINGS, changed_columns, frozen, measured, renewed


@pytest.mark.parametrize("name", SETTINGS)
def test_values_change_only_with_the_version(name):
    before, now = frozen().get(name, {}), measured(name)
    assert before.get("version") == now["version"], "Renew the reference: python tests/reference_values.py"
    assert not changed_columns(name, before, now), "Stored features would stay fresh: raise the view's version."


def test_renewing_refuses_other_values_under_the_same_version():
    before = {"counts": {"version": "1", "columns": {"aap": [1.0, 0.1, 0.2, 0.3]}}}
    other = {"aap": [1.0, 0.1, 0.2, 0.301]}
    with pytest.raises(SystemExit, match="aap"):
        renewed(before, {"counts": {"version": "1", "columns": other}})
    assert renewed(before, {"counts": {"version": "2", "columns": other}})["counts"]["columns"] == other
