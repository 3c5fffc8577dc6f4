"""What runs in the warm Python and in the workers forked from it."""
