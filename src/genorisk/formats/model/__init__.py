"""The model file, and the private record beside it."""
