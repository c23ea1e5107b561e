"""A measurement, by linear regression."""
