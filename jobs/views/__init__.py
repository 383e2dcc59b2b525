"""Feature views, a module per kind. Each has `Params`, and `declare(name, params)`, which returns the `View`.

A module whose name starts with `_` is shared by several kinds.
"""
