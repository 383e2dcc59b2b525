"""What is particular to reading lists."""
