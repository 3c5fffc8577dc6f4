"""The public classes and functions that several of the public packages offer."""
