"""Versioned files, written atomically and without pickle."""
