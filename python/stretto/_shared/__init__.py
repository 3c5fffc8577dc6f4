"""What the driver and the workers both use."""
