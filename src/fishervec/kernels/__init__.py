"""Numba loops and their memory layouts: arrays in, arrays out, no validation."""
