import pytest

from robustkm import InputError, Settings
from robustkm.settings import Preparation, ReadOptions


def test_settings_round_trip_through_json():
    settings = Settings(
        k=5,
        outlier=None,
        algorithm_options={"sides": "both", "threshold": 2.0, "rows": 3, "finish": True},
        start_centres=((1.5, 2.0),),
        scale=None,
        reading=ReadOptions(decimal=",", missing_codes=("9999",)),
        preparation=Preparation(columns=("é",), roles={"id": "name"}),
    )
    assert Settings.from_json(settings.to_json()) == settings


@pytest.mark.parametrize("text", ['{"k": 3}', '{"version": 2}', "[]"])
def test_from_json_rejects_text_that_needs_a_migration(text):
    with pytest.raises(InputError, match="of version 3"):
        Settings.from_json(text)


def test_group_names_do_not_change_fit_key():
    assert (
        Settings(group_names=("a",)).compute_fit_key()
        == Settings().compute_fit_key()
        != Settings(k=4).compute_fit_key()
    )
