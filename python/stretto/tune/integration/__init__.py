"""Callbacks that report from other libraries."""
