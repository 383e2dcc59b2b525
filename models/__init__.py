"""What learns: arrays in, arrays out."""
