"""The catalogue of views, and computing and storing their values."""
