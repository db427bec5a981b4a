"""Writing sentences, a token at a step."""
