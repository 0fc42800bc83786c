"""From signatures to scores."""
