"""Pretrained Transformers: T5, BART and Llama."""
