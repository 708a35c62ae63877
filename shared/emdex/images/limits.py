"""The sizes past which a picture is refused."""

MAX_BYTES = 2 * 1024**3  # holds an uncompressed 16-bit RGB scan of MAX_PIXELS
MAX_PIXELS = 300_000_000
MAX_SIDE = 100_000
MAX_DECODED_BYTES = 2560 * 1024**2  # pixels x channels x depth; binds for floats and many bands
MAX_WORKING_PIXELS = 5120 * 5120  # after shrinking; describing takes some 100 bytes a pixel

# The decoders' own guards, which can be lifted only for the whole host program or not at all.
MAX_AVIF_PIXELS = 268_000_000
MAX_WEBP_PIXELS = 178_000_000
MAX_GIF_PIXELS = 89_000_000
