"""Training the lexicon: `make lexicon`."""
