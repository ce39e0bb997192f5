"""Training of the hash head that an atlas uses."""
