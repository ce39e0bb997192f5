"""The two faces of the plugin: the dock and the Processing toolbox."""
