"""Tuning constants shared by several stages. A constant with one use is defined beside it."""

MAX_SAMPLE_ROWS = 3000  # for the prefilter, the initialisation and each resample
MAX_LLOYD_ROWS = 20_000
MIN_ROWS_FOR_SPREAD = 5  # the smallest sample from which a spread is estimated
MIN_CLUSTER_SIZE = 3

MAX_ERROR_FRACTION = 0.075  # per tail of a column; a larger fraction may be a real cluster
OUTLIER_Z_SCORE = 4.0  # standard deviations

DEGREES_OF_FREEDOM = 10.0  # of the Student-t mixture components
VARIANCE_FLOOR = 2e-4  # a cluster's minimum variance, as a fraction of the column's
