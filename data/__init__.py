"""Built-in recipes and the generators of demo graphs and example files."""
