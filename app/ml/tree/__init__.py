"""The compiled tree engine: bin, grow, predict."""
