"""The pretrained Transformers beside CTranslate2 and PyTorch."""
