"""Where things are kept: in a folder, or on one of pyarrow's file systems."""
