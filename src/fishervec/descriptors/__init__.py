"""From an image to local descriptors with positions."""
