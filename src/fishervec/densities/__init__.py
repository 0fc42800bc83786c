"""Generative models of descriptors."""
