"""Readers and reviewers for a paper: training the model, and answering with it."""
