"""What the trainers and the framework glue share."""
