"""The classes through which results are read."""
