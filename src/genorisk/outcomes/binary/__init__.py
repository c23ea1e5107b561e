"""Cases and controls, by logistic regression."""
