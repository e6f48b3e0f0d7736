"""Migration of a `RobustKMeans` that was pickled by version 0.3, when the fields inside it had other names.

A pickle also names each class, so `robustkm.fit` and `robustkm.features` keep an alias for each renamed one.
"""

from typing import Any

from robustkm.features import Column
from robustkm.fit import Fit, Metric, MixtureParameters, OutlierEvidence

# The current name of each renamed field or cached property, by its pickled name; None if it was removed.
_RENAMED_ATTRIBUTES: dict[type, dict[str, str | None]] = {
    Fit: {
        "set_aside": "cellwise_outliers",
        "stop": "stop_reason",
        "sample": "sample_indices",
        "screen": "prefilter",
        "combinations": None,
        "k_choice": "k_selection",
        "distinct": "is_separated",
        "before_overrules": "before_overrides",
        "moved": "reassigned_count",
    },
    Metric: {
        "terms": "term_weights",
        "shapes": "mixture",
        "bad_value_cost": "cell_trim_threshold",
        "tie_order": "tie_break_columns",
    },
    MixtureParameters: {"shares": "weights", "whiteners": "whitening_matrices", "peaks": "log_peak_densities"},
    OutlierEvidence: {
        "measures": "measurements",
        "limits": "thresholds",
        "scored": "is_score_based",
        "beside": None,
    },
    Column: {
        "log": "log_transform",
        "fill": "imputation_values",
        "automatic_log": "auto_log_transform",
        "wrap": "circular_transform",
        "real_values": "non_sentinel_values",
    },
}


def migrate_estimator_state(state: dict[str, Any]) -> None:
    """Bring the unpickled `state` of a fitted estimator up to date, in place."""
    state.setdefault("_cell_model", None)
    _rename_attributes((state["result_"], state["_columns"]))


def _rename_attributes(value: object) -> None:
    if isinstance(value, tuple):
        for item in value:
            _rename_attributes(item)
    elif new_names := _RENAMED_ATTRIBUTES.get(type(value)):
        attributes = vars(value)  # The dataclasses are frozen, so `setattr` would raise.
        for old_name in new_names.keys() & attributes.keys():
            attribute = attributes.pop(old_name)
            if new_name := new_names[old_name]:
                attributes[new_name] = attribute
        _rename_attributes(tuple(attributes.values()))
