"""Defaults that the verbs and the command line share. This module imports nothing, so that `--help` is quick."""

DEFAULT_STORE = "citehop-store"
