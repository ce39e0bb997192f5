r"""The atlas: a layer indexed once by hash codes, in one file that is searched without it.

The signature `\x89ATLAS\r\n` is followed by pages of arrays, a directory, the directory's offset as
a little-endian 64-bit number, and the signature again. Each page is a zlib stream of about 8 KB, or
1 MB for arrays that are read whole, with the bytes of its numbers transposed. Damage is found by
the checksum of the page that holds it, when that page is read.

The land is cut into rectangles, called shards. Each shard has two parts. A part is a whole file of
the same kind, stored between the pages of the atlas, and its offsets count from its own start.

The directory is JSON in a zlib stream:

- `kind`, `version`: `atlas`, 3.
- `source`: the layer's name, CRS, meridian and fields, and the fingerprint of its content.
- `model`, `embeddings`: their fingerprints.
- `measure`, `layout`, `match_labels`, `crosswalk`, `region_size`, `cell_sizes`: the settings.
- `keys`, `labels`, `slots`, `unit`: the categories, their slots, and the weight of a typical point.
- `points`, `label_counts`, `worded`, `groups`, `crowding`: the number of points, in all and by
  label; whether the labels are words; the number of groups; and the weight round a typical point,
  by cell size.
- `shards`: each shard's west, south, east and north edge, in metres.
- `parts`: for `blocks` and for `codes`, the offsets at which each shard's part starts and ends.
- `world`: for an atlas in zones, the `longitude` of zone 0, the `width` of a zone in degrees (20 in
  format 2), and the bounds of the points in each of the inhabited `zones`.
- `layers`: each further layer's name, weight, reading, labels and scales.
- `columns`: each array's type, shape, rows to a page, offset and page lengths, and for `blocks_N`
  the first key of each page. Each part has its own.

These are its arrays:

- `model`, `embeddings`, in the atlas: their `.npz` files.
- `profile`, in the atlas: each category's total, and its share in each group.
- `centre_N`, in the atlas: the mean input of the hash head on grid N.
- `tiles_…`, `layer_…`, in the atlas: the further layers, by tile, by block and by window. Such an
  atlas has one shard.
- `squares`, `starts`, in part `blocks`: the inhabited squares of side `REGION_SIZE`, and the first
  point and entry of each.
- `xy`, `weights`, `lengths`, in part `blocks`: each point's position in metres, its weight, and its
  number of entries.
- `categories`, `values`, in part `blocks`: the entries of the points' attribute vectors.
- `blocks_N`, `levels_N`, in part `blocks`: the blocks of grid N, and a byte for each channel: 16 ·
  asinh(√value / 1.28).
- `windows_N`, `codes_N`, in part `codes`: each window's south-west block, and its packed code.
- `inhabited_N`, in part `codes`: the inhabited squares of 3 × 3 blocks, among which a search
  samples typical places.

A square, block or window is named by column · 2³² + row, and within a shard they are sorted by
that.

Format 1 has no parts: the atlas itself holds the arrays of its only shard. Its measure is Same
pattern, and it has no `profile`, `inhabited_N`, zones or further layers.
"""
