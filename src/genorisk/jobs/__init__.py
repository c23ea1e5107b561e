"""What commands share: claiming the output, estimating memory, and presenting a result."""
