"""Small parts of Ray that scripts and libraries reach for. _shared.ray_names gives their paths."""
