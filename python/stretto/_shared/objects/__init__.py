"""Python objects on their way to workers and to the journal."""
