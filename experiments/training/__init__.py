"""Training data for networks."""
