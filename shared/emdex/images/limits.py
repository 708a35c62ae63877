"""The sizes past which a picture is refused."""

MAX_BYTES = 2 * 1024**3  # holds an uncompressed 16-bit RGB scan of MAX_PIXELS
MAX_PIXELS = 300_000_000
MAX_SIDE = 100_000
MAX_DECODED_BYTES = 2 * 1024**3  # pixels x channels x depth, for the many-channel TIFF
MAX_WORKING_PIXELS = 4096 * 4096  # after shrinking; describing takes some 100 bytes a pixel
