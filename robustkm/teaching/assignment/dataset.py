"""A synthetic table of dogs with known clusters, two typing errors and one genuine outlier."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robustkm.utils.arrays import FloatArray, IntArray
from robustkm.utils.quantiles import compute_boxplot_statistics

HEIGHT, WEIGHT = 0, 1
SMALL_DOG_HEIGHT_LIMIT_CM = 40
SMALL_DOG_COUNT = 13  # the quartiles of 13 values are the 4th, 7th and 10th, uninterpolated
_CLUSTER_CENTRES = np.array([[29.0, 7.5], [49.0, 23.0], [66.0, 39.0], [83.0, 56.0]])  # cm, kg
_HALF_RANGES = np.array([4.5, 2.6])
_OUTLIER_IQR_RANGE = 2.1, 2.6  # IQRs above Q3 of the other weights: beyond the inner fence but inside the outer fence.
_NAMES = Path(__file__).with_name("names.txt").read_text(encoding="utf-8").split()


@dataclass(frozen=True, eq=False)
class DogDataset:
    """The table of one student, with its ground truth."""

    names: list[str]
    values: FloatArray  # (n_dogs, 2): height in cm and weight in kg, errors included
    true_labels: IntArray  # 0 is the cluster of small dogs
    heavy_dog_row: int  # a small dog whose unusual weight is correct
    error_rows: tuple[int, int]  # the rows whose height and weight are ten times too large

    @property
    def rows(self) -> list[tuple[str, str, str]]:
        """The formatted cells of each row, for both the CSV file and the worksheet."""
        pairs = zip(self.names, self.values, strict=True)
        return [(name, f"{height:.0f}", f"{weight:.1f}") for name, (height, weight) in pairs]

    @property
    def csv(self) -> str:
        return "".join(f"{','.join(row)}\n" for row in [("name", "height_cm", "weight_kg"), *self.rows])


def generate_dog_dataset(rng: np.random.Generator) -> DogDataset:
    """Return 35 to 52 dogs in three or four clusters, sorted by name."""
    sizes = [SMALL_DOG_COUNT, *rng.integers(11, 14, rng.integers(2, 4))]
    values = np.vstack(
        [_sample_cluster(*centre_and_size, rng) for centre_and_size in zip(_CLUSTER_CENTRES, sizes, strict=False)]
    )
    heavy_dog_row = values[:SMALL_DOG_COUNT, HEIGHT].argsort()[SMALL_DOG_COUNT // 2]
    box = compute_boxplot_statistics(values[:SMALL_DOG_COUNT, WEIGHT])
    values[heavy_dog_row, WEIGHT] = round(box.q3 + rng.uniform(*_OUTLIER_IQR_RANGE) * (box.q3 - box.q1), 1)
    error_rows = rng.choice(np.arange(SMALL_DOG_COUNT, len(values)), 2, replace=False)
    values[error_rows, [HEIGHT, WEIGHT]] = (10 * values[error_rows, [HEIGHT, WEIGHT]]).round()

    order = rng.permutation(len(values))
    inverse_order = order.argsort().tolist()
    return DogDataset(
        names=sorted(rng.choice(_NAMES, len(values), replace=False).tolist()),
        values=values[order],
        true_labels=np.arange(len(sizes)).repeat(sizes)[order],
        heavy_dog_row=inverse_order[heavy_dog_row],
        error_rows=(inverse_order[error_rows[HEIGHT]], inverse_order[error_rows[WEIGHT]]),
    )


def _sample_cluster(centre: FloatArray, size: int, rng: np.random.Generator) -> FloatArray:
    """Return `size` rows around `centre` by Latin hypercube sampling, which yields no outlier."""
    strata = np.column_stack([rng.permutation(size), rng.permutation(size)])
    offsets = 2 * (strata + rng.random((size, 2))) / size - 1
    values = centre + rng.uniform(-1.2, 1.2, 2) + offsets * _HALF_RANGES * rng.uniform(0.85, 1.1, 2)
    return np.column_stack([values[:, HEIGHT].round(), values[:, WEIGHT].round(1)])
