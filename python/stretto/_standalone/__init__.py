"""What uses only the standard library, so that any Python can run it.

The command carries a copy, which it runs under another name in the Python of the user's program.
So these modules import each other by relative names.
"""
