"""Users' tables, of people or of variants."""
