"""What a run needs of Python when its trials are on other machines."""
