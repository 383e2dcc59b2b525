"""Built-in recipes and the generator of demo graphs."""
