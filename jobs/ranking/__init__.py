"""The steps of `rank`."""
