"""Vector instructions that numba does not offer."""
