"""Whether each part of the method does what it is for. `make evidence` prints the table."""
