"""Upper limits on input sizes and settings."""

MAX_FILE_BYTES = 200 * 1024**2
MAX_ROWS = 2_000_000
MAX_COLUMNS = 500
MAX_CLUSTERS = 50
MAX_RESTARTS = 100
MAX_STEPS = 1000
MAX_SEED = 2**32 - 1

# Empty cells also use memory, so these limits apply to a table's whole bounding rectangle.
MAX_CELLS = 100_000_000
MAX_SHEET_CELLS = 20_000_000

MAX_UNPACKED_BYTES = 512 * 1024**2  # a workbook is a zip archive
