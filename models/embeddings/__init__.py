"""Models that give every author and paper a vector."""
