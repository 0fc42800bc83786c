"""Recipes, and the estimators that go from images to signatures and labels."""
