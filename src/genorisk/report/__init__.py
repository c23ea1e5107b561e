"""Results to sentences, figures and HTML. No statistic is computed here, and no person is shown."""
