"""What the glue for trackers and boosting libraries shares."""
