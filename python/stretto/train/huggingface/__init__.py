"""Glue for Hugging Face's libraries."""

from stretto.train.huggingface import transformers

__all__ = ["transformers"]
