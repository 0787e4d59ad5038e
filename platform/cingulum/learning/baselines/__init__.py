"""The methods that ours is compared with: five reimplementations, and three plain linear models."""
