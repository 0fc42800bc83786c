"""The papers' experiments, on any data set."""
