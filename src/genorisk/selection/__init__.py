"""Marginal association, and the candidate variants that it yields."""
