"""One module per verb, holding the function of the same name."""
