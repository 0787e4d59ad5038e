"""Everything that imports Ray. It runs the callables that it is given."""
