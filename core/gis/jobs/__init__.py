"""Layers in, results out: the calls behind both the dock and the toolbox."""
