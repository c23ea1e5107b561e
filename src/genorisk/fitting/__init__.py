"""The model families, the one tuner, and `fit`."""
