import os

import pytest

from citehop.models.tree_settings import tree_config
from citehop.schemas.errors import ConfigError
from citehop.schemas.training import TrainConfig


def test_lightgbm_does_not_print_its_own_refusal(capfd):
    with pytest.raises(ConfigError, match="max_bin"):
        tree_config(TrainConfig, "train", {"lightgbm": {"max_bin": 1}})
    os.write(2, b"heard again")
    assert capfd.readouterr().err == "heard again"
