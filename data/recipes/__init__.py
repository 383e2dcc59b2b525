"""Built-in views and feature sets, as TOML."""
