"""Published scores in, and a model's weights out."""
