"""The command `similar-regions`, which builds atlases on Dask. It is no part of the plugin."""
