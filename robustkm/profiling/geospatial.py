"""Geographic coordinates and circular columns, such as compass directions.

Latitude and longitude share one scale, so that distances match those on a map. In a circular column 359° is next to 1°,
so the circle is cut where the density of rows is lowest.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from robustkm.data.keywords import ParsedColumnName
from robustkm.data.statistics import is_numeric
from robustkm.data.table import Table
from robustkm.features import CircularTransform
from robustkm.utils.arrays import FloatArray

_KM_PER_DEGREE = 111.2

_DIRECTION_KEYWORDS = frozenset(
    {"direction", "dir", "bearing", "heading", "azimuth", "aspect", "compass", "windrichtung"}
)
_SMOOTHING_DEGREES = 8  # Standard deviation of the Gaussian kernel.


def compute_km_per_degree(table: Table, names: list[str]) -> dict[str, float]:
    """Return the kilometres per degree of each coordinate column among `names`.

    The result is empty unless there is both a latitude and a longitude.
    """
    axes = {name: ParsedColumnName.from_text(name).coordinate_axis for name in names if is_numeric(table.frame[name])}
    medians = {name: table.frame[name].median() for name, axis in axes.items() if axis}
    latitudes = [name for name, median in medians.items() if axes[name] == "latitude" and abs(median) < 90]
    longitudes = [name for name, median in medians.items() if axes[name] == "longitude" and abs(median) <= 360]
    if not (latitudes and longitudes):
        return {}
    km_per_longitude_degree = _KM_PER_DEGREE * float(np.cos(np.radians(medians[latitudes[0]])))
    return dict.fromkeys(latitudes, _KM_PER_DEGREE) | dict.fromkeys(longitudes, km_per_longitude_degree)


def is_circular_column(name: str, values: FloatArray) -> bool:
    """Return whether `name` denotes a direction or longitude and `values` span the circle."""
    parsed_name, values = ParsedColumnName.from_text(name), values[~np.isnan(values)]
    if not (parsed_name.has_any(_DIRECTION_KEYWORDS) or parsed_name.coordinate_axis == "longitude") or not len(values):
        return False
    low, high = np.quantile(values, (0.02, 0.98))
    return bool(high - low > 240 and low >= -180 and high <= (360 if low >= 0 else 180))


def fit_circular_wrap(values: FloatArray) -> CircularTransform:
    """Return the wrap that cuts the circle at the angle where `values` are least dense."""
    values = values[~np.isnan(values)]
    min_angle = -180.0 if np.quantile(values, 0.02) < 0 else 0.0
    counts = np.histogram(values, 360, (min_angle, min_angle + 360))[0].astype(np.float64)
    # The wider kernel breaks ties in favour of the middle of an empty arc.
    fine_density, coarse_density = (
        gaussian_filter1d(counts, sigma, mode="wrap") for sigma in (_SMOOTHING_DEGREES, 6 * _SMOOTHING_DEGREES)
    )
    return CircularTransform(min_angle, min_angle + int((fine_density + coarse_density / 1000).argmin()))
