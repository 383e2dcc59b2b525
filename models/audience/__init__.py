"""Who will want a paper: the evidence on each author, the rule for data without reads, and reasons."""
