"""Results of association studies, and gene models."""
