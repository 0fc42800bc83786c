"""From sets of descriptors to signatures."""
