"""What is particular to ranking in time."""
