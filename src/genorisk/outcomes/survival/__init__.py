"""Time to an event, by Cox regression."""
