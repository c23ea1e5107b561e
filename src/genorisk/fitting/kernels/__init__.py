"""The compiled inner loops of the methods."""
