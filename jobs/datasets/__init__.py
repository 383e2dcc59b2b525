"""Making a dataset from inputs, and drawing holdouts and splits from it."""
