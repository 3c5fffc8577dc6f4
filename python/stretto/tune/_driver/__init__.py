"""What turns a Tuner's arguments into a running controller."""
