"""The stated limits. Past one, a job is refused at once."""

MAX_POINTS = 20_000_000
# In an atlas that the command builds.
MAX_ATLAS_POINTS = 250_000_000
MAX_CATEGORIES = 200_000
MAX_QUERIES = 10_000
MAX_COUNT = 1_000
# In one run, of all queries. Each keeps its points until the output is written.
MAX_RESULTS = 250_000
# Of `rank` with MATCHES: the controls of all queries, and the pairs of a query and a candidate.
MAX_CONTROLS = 5_000
MAX_CONTROL_PAIRS = 25_000_000
MAX_RADIUS = 1_000_000
MAX_SIZE_RATIO = 4.0
MAX_QUEUE_SIZE = 1_000_000
# Feature cells along the longest side of a result.
MAX_SIDE_CELLS = 256
MIN_CELL_SIZE = 0.1
MAX_SURFACE_CELLS = 1_000_000_000
MAX_BANDS = 256
MAX_CATEGORY_WEIGHT = 1_000.0
MAX_LAYER_WEIGHT = 1_000.0
# Readings of further layers in one search, and bands of one raster.
MAX_FURTHER_LAYERS = 32
# Of a further layer that has no spatial index, and so is read whole.
MAX_UNINDEXED_FEATURES = 2_000_000
# A layer's total in units of its median point; 64-bit fixed point holds no more.
MAX_TOTAL_WEIGHT = 1e11
MAX_SITES = 10_000
MAX_SITE_CANDIDATES = 100_000
# The loss of each existing site is worked out for so many of the best candidates.
MAX_SITE_IMPACTS = 5_000
MIN_SITE_RADIUS = 10
# Polygons or squares in one run of typology, change or embed.
MAX_AREAS = 250_000
MAX_TYPES = 50

# Between results, in metres. On the world's plane, a longer gap could end in the next zone.
MAX_GAP = 500_000
# Of `getplaces`: the area from a server, a file read whole, Overture's tiles, and one layer.
MAX_DOWNLOAD_KM2 = 5_000
MAX_WHOLE_FILE_BYTES = 300_000_000
MAX_TILE_BYTES = 1_000_000_000
MAX_CITY_FEATURES = 2_000_000
