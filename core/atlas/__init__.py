"""The atlas: a layer indexed once by hash codes, in one file that is searched without it."""
