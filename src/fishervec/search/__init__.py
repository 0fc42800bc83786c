"""The parts of an index: its files, their codes, and the search among those."""
