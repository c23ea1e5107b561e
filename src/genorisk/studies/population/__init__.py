"""Placing people among reference people, so that a score can be read in any ancestry."""
