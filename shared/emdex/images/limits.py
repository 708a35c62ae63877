"""The sizes past which a picture is refused."""

# Of a picture that is decoded whole.
MAX_BYTES = 2 * 1024**3  # holds an uncompressed 16-bit RGB scan of MAX_PIXELS
MAX_PIXELS = 300_000_000
MAX_SIDE = 100_000
MAX_DECODED_BYTES = 2560 * 1024**2  # pixels x channels x depth; binds for floats and many bands

# Of a TIFF, which is read piecewise.
MAX_TIFF_BYTES = 1024**4
MAX_TIFF_PIXELS = 40_000_000_000  # a page; a whole slide at 40x has about half as many
MAX_TIFF_SIDE = 1_000_000
MAX_SHRUNK_PIXELS = 2_500_000_000  # gone through for one view, in a collection with a tile
MAX_PAGES = 10_000
MAX_CHANNELS = 1_000

MAX_WORKING_PIXELS = 5120 * 5120  # in one read; describing takes some 100 bytes a pixel
MAX_ENLARGEMENT = 3  # to reach a collection's pixel size; past it, the fine texture is not there

# The decoders' own guards, which can be lifted only for the whole host program or not at all.
MAX_AVIF_PIXELS = 268_000_000
MAX_WEBP_PIXELS = 178_000_000
MAX_GIF_PIXELS = 89_000_000
