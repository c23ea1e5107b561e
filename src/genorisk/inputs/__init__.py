"""From options to a cohort, a target or outside evidence."""
