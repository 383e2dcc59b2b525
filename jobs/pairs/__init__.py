"""What is particular to scoring pairs."""
