"""One file for each way of fitting."""
