"""The nouns: validated configs, records and named errors."""
