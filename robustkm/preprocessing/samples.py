"""The bundled sample data sets. sample_data/README.md gives their sources."""

from dataclasses import dataclass, field, replace

from robustkm.data.table import Table
from robustkm.preprocessing.load import read_table
from robustkm.registry import get_registered_method
from robustkm.settings import Preparation
from robustkm.utils.paths import SAMPLE_DATA_DIRECTORY


@dataclass(frozen=True)
class SampleDataset:
    """The metadata and default settings of a bundled data set."""

    key: str  # also the stem of its file name
    title: str
    description: str
    k: int
    synthetic: bool
    axes: tuple[str, str] | None = None  # the two columns to plot by default
    preparation: Preparation = field(default_factory=Preparation)


_SURVEY_QUESTIONS = "travels_by", "shops", "pays_with", "news_from", "holiday", "cooks", "home"

_SAMPLE_LIST = (
    SampleDataset(
        "customers",
        "Shop customers",
        "Three kinds of customer, and six typing errors that are enough to mislead plain K-Means.",
        k=3,
        synthetic=True,
        axes=("Visits per year", "Spend per visit"),
    ),
    SampleDataset(
        "patients",
        "Health checks",
        "Five measurements, spoiled by 9999 for “not measured” and by slipped zeros.",
        k=3,
        synthetic=True,
        axes=("Blood pressure (mmHg)", "Glucose (mg/dL)"),
    ),
    SampleDataset(
        "penguins",
        "Palmer penguins",
        "Bill, flipper and body size of 344 penguins of three species, with a few gaps.",
        k=3,
        synthetic=False,
        axes=("flipper_length_mm", "bill_length_mm"),
    ),
    SampleDataset(
        "iris",
        "Iris flowers",
        "Petal and sepal sizes of 150 flowers of three species, two of which overlap.",
        k=3,
        synthetic=False,
        axes=("petal_length_cm", "petal_width_cm"),
    ),
    SampleDataset(
        "wine",
        "Italian wines",
        "Thirteen chemical measurements of 178 wines from three cultivars.",
        k=3,
        synthetic=False,
        axes=("alcohol", "flavanoids"),
    ),
    SampleDataset(
        "countries",
        "Countries in 2007",
        "Life expectancy, income and population of 142 countries; the last two have long tails.",
        k=3,
        synthetic=False,
        axes=("GDP per person", "Life expectancy"),
    ),
    SampleDataset(
        "spending",
        "Wholesale spending",
        "Skewed amounts: turn the log scales off, and the biggest buyers look like outliers.",
        k=3,
        synthetic=True,
        axes=("Fresh food", "Drinks"),
    ),
    SampleDataset(
        "shapes",
        "Odd shapes",
        "Curved and long groups in scattered noise. Compare learned shapes, DBSCAN and CURE.",
        k=4,
        synthetic=True,
        axes=("East (m)", "North (m)"),
    ),
    SampleDataset(
        "survey",
        "Lifestyle survey",
        "Seven multiple-choice answers and no numbers, so rows are grouped by matching answers.",
        k=3,
        synthetic=True,
        preparation=Preparation(columns=_SURVEY_QUESTIONS),
    ),
    SampleDataset(
        "mixed",
        "Homes to let",
        "Numbers and categories together, with a few mistyped rents and floor areas.",
        k=3,
        synthetic=True,
        axes=("Floor area (m²)", "Monthly rent"),
        preparation=Preparation(roles={"Building": "group", "Heating": "group", "Parking": "group"}),
    ),
)

SAMPLES: dict[str, SampleDataset] = {sample.key: sample for sample in _SAMPLE_LIST}
DEFAULT_SAMPLE = "customers"


def load_sample(key: str) -> Table:
    """Return the table of the sample `key`. Raise `InputError` if there is no such sample."""
    title = get_registered_method(SAMPLES, key, "sample").title
    return replace(read_table(SAMPLE_DATA_DIRECTORY / f"{key}.csv"), name=title)
