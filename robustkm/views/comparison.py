"""Score tables and summaries that compare algorithms, detectors and initialisers."""

import numpy as np
import pandas as pd

from robustkm.analysis.comparison import (
    INERTIA_TOLERANCE,
    SEED_COUNT,
    InitialiserTrials,
    compute_excess_inertias,
    compute_mean_agreement,
    find_rows_dropped_by_all,
    stack_outlier_masks,
)
from robustkm.analysis.external_validation import compute_external_scores
from robustkm.analysis.run import Run
from robustkm.engine.prefilter import PREFILTER_RULES
from robustkm.utils.arrays import FloatArray
from robustkm.utils.text import format_count, format_list

LABEL_ARI_COLUMN, ACCURACY_COLUMN, MEAN_ARI_COLUMN = "Agrees with labels", "Rows matched", "Agrees with others"
FLAGGED_FRACTION_COLUMN, TIME_COLUMN = "Rows flagged", "Time"
MEAN_OVERLAP_COLUMN = "Overlap with others"
BEST_SEED_COUNT_COLUMN, MAX_EXCESS_ERROR_COLUMN = "Seeds that end best", "Worst extra error"
OUTLIER_CENTRE_COUNT_COLUMN = "Outliers picked"
_ARI_TIE_TOLERANCE, _MIN_SIMILAR_ARI, _MIN_USEFUL_ARI = 0.01, 0.9, 0.2


def build_algorithm_scores(runs: dict[str, Run], pairwise_ari: FloatArray) -> pd.DataFrame:
    """Return one row of scores per algorithm, omitting any score that is unavailable."""
    table = pd.DataFrame({"Groups": [run.fit.k for run in runs.values()]}, index=list(runs))
    label_scores = [label_score for run in runs.values() if (label_score := compute_external_scores(run))]
    if len(label_scores) == len(runs):
        table[LABEL_ARI_COLUMN] = [label_score.ari for label_score in label_scores]
        table[ACCURACY_COLUMN] = [label_score.accuracy for label_score in label_scores]
    if len(runs) > 1:
        table[MEAN_ARI_COLUMN] = compute_mean_agreement(pairwise_ari)
    table[FLAGGED_FRACTION_COLUMN] = [run.fit.outlier_mask.mean() for run in runs.values()]
    table["Steps"] = pd.array([len(run.fit.steps) or None for run in runs.values()], "Int64")
    table[TIME_COLUMN] = [run.fit_seconds for run in runs.values()]
    return table.rename_axis("Algorithm")


def describe_algorithm_run(run: Run) -> str:
    """Return the caption of an algorithm's panel: its cluster and outlier counts."""
    outlier_count = int(run.fit.outlier_mask.sum())
    outlier_text = format_count(outlier_count, "outlier row") if outlier_count else "no outlier rows"
    return f"{format_count(run.fit.k, 'group')}, {outlier_text}"


def describe_algorithm_comparison(table: pd.DataFrame, pairwise_ari: FloatArray) -> str:
    """Return a sentence that summarises `table`, from `build_algorithm_scores`."""
    titles = table.index
    if LABEL_ARI_COLUMN in table:
        return _describe_label_agreement(table[LABEL_ARI_COLUMN])
    if len(table) == 1:
        return f"{titles[0]} finds {format_count(int(table['Groups'].iloc[0]), 'group')}."
    if pairwise_ari.min() >= _MIN_SIMILAR_ARI:
        return (
            "These methods find much the same groups (every pair agrees by at least "
            f"{np.floor(100 * pairwise_ari.min()) / 100:.2f}), so the choice among them matters little."
        )
    if len(table) == 2:
        return f"{format_list(titles)} find different groups: they agree by {pairwise_ari[0, 1]:.2f} out of 1."
    first, second = np.unravel_index((pairwise_ari - 3 * np.eye(len(pairwise_ari))).argmax(), pairwise_ari.shape)
    return (
        f"The groups depend on the method. {titles[first]} and {titles[second]} are the most alike "
        f"({pairwise_ari[first, second]:.2f} out of 1), and {table[MEAN_ARI_COLUMN].idxmin()} differs most from "
        "the rest."
    )


def _describe_label_agreement(ari: pd.Series) -> str:
    best_titles, best_ari_text = ari[ari >= ari.max() - _ARI_TIE_TOLERANCE].index, f"{ari.max():.2f}"
    if len(ari) == 1:
        return f"{best_titles[0]} agrees with the known labels by {best_ari_text}, where 1 is perfect."
    if ari.max() < _MIN_USEFUL_ARI:
        return f"None of these comes close to the known labels: the best agrees by {best_ari_text} out of 1."
    if len(best_titles) == len(ari):
        return f"These methods match the known labels about equally well ({best_ari_text} out of 1)."
    worst_titles = ari[ari <= ari.min() + _ARI_TIE_TOLERANCE].index.difference(best_titles, sort=False)
    best_text = f"{format_list(best_titles, max_items=4)} {'comes' if len(best_titles) == 1 else 'come'}"
    worst_text = f"{format_list(worst_titles, max_items=3)} {'is' if len(worst_titles) == 1 else 'are'}"
    return (
        f"{best_text} closest to the known labels ({best_ari_text} out of 1); {worst_text} farthest ({ari.min():.2f})."
    )


def build_detector_scores(runs: dict[str, Run], pairwise_overlap: FloatArray) -> pd.DataFrame:
    """Return one row of outlier counts and scores per detector."""
    outlier_masks = stack_outlier_masks(list(runs.values()))
    table = pd.DataFrame({"Outlier rows": outlier_masks.sum(axis=1)}, index=list(runs))
    table[FLAGGED_FRACTION_COLUMN] = outlier_masks.mean(axis=1)
    if len(runs) > 1:
        table["By it alone"] = (outlier_masks & (outlier_masks.sum(axis=0) == 1)).sum(axis=1)
        table[MEAN_OVERLAP_COLUMN] = compute_mean_agreement(pairwise_overlap)
    table["Values set aside"] = [run.fit.cellwise_outlier_count for run in runs.values()]
    if label_scores := [label_score for run in runs.values() if (label_score := compute_external_scores(run))]:
        table[LABEL_ARI_COLUMN] = [label_score.ari for label_score in label_scores]
    table[TIME_COLUMN] = [run.fit_seconds for run in runs.values()]
    return table.rename_axis("Detector")


def build_detector_votes(runs: dict[str, Run]) -> pd.DataFrame:
    """Return every row that any detector flags, in descending order of vote count."""
    outlier_masks = stack_outlier_masks(list(runs.values()))
    vote_counts = outlier_masks.sum(axis=0)
    rows = np.argsort(-vote_counts, kind="stable")[: np.count_nonzero(vote_counts)]
    table = pd.DataFrame(outlier_masks[:, rows].T, columns=list(runs))
    table.insert(0, "Flagged by", vote_counts[rows])
    table.insert(0, "Row", next(iter(runs.values())).get_row_names(rows))
    return table


def describe_detector_run(run: Run) -> str:
    """Return the caption of a detector's panel: its outlier count."""
    outlier_count = int(run.fit.outlier_mask.sum())
    return format_count(outlier_count, "outlier row") if outlier_count else "No outlier rows"


def describe_detector_comparison(runs: dict[str, Run]) -> str:
    """Return a summary of how many rows the detectors agree and disagree on."""
    outlier_masks = stack_outlier_masks(list(runs.values()))
    unanimous_count, flagged_count = int(outlier_masks.all(axis=0).sum()), int(outlier_masks.any(axis=0).sum())
    if not flagged_count:
        return "No row is flagged as an outlier by any detector shown."
    subject = "Both detectors" if len(runs) == 2 else f"All {len(runs)} detectors"
    if len(runs) == 1:
        return f"{next(iter(runs))} flags {format_count(flagged_count, 'row')}."
    if unanimous_count == flagged_count:
        message = f"{subject} flag the same {format_count(unanimous_count, 'row')}."
    else:
        top_detector_index = int(outlier_masks.sum(axis=1).argmax())
        unanimous_text = (
            f"{subject} flag {format_count(unanimous_count, 'row')}" if unanimous_count else "No row is flagged by all"
        )
        message = (
            f"{unanimous_text}, and they differ on {flagged_count - unanimous_count:,}"
            f"{' more' if unanimous_count else ''}. "
            f"{list(runs)[top_detector_index]} flags the most ({outlier_masks[top_detector_index].sum():,})."
        )
    if prefiltered_count := len(find_rows_dropped_by_all(list(runs.values()), PREFILTER_RULES)):
        message += (
            f" The screen took out {prefiltered_count:,} before any detector looked; "
            "switch it off in the sidebar to test them alone."
        )
    return message


def build_initialiser_scores(results: list[InitialiserTrials]) -> pd.DataFrame:
    """Return one row of scores per initialiser, aggregated over the seeds."""
    excess_errors = compute_excess_inertias(results)
    columns = {
        BEST_SEED_COUNT_COLUMN: [int((errors <= INERTIA_TOLERANCE).sum()) for errors in excess_errors],
        MAX_EXCESS_ERROR_COLUMN: [errors.max() for errors in excess_errors],
        OUTLIER_CENTRE_COUNT_COLUMN: [int(result.outlier_centre_counts.sum()) for result in results],
        "Median steps": [float(np.median(result.iteration_counts)) for result in results],
        "Most steps": [int(result.iteration_counts.max()) for result in results],
    }
    return pd.DataFrame(columns, pd.Index([result.candidate.title for result in results], name="Start"))


def describe_initialiser_result(result: InitialiserTrials, reference: Run) -> str:
    """Return the caption of an initialiser's panel: how many seeds start on an outlier."""
    if not reference.fit.outlier_mask.any():
        return "There are no outlier rows to pick"
    seed_count = np.count_nonzero(result.outlier_centre_counts)
    return f"On an outlier with {seed_count} of {SEED_COUNT} seeds" if seed_count else "Never on an outlier"


def describe_initialiser_comparison(table: pd.DataFrame) -> str:
    """Return a summary of `table`, from `build_initialiser_scores`."""
    best_seed_counts, outlier_centre_counts = table[BEST_SEED_COUNT_COLUMN], table[OUTLIER_CENTRE_COUNT_COLUMN]
    best_titles = best_seed_counts[best_seed_counts == best_seed_counts.max()].index
    if best_seed_counts.min() == SEED_COUNT:
        message = f"The start does not matter here: all end equally well with each of {SEED_COUNT} seeds."
    elif len(best_titles) == len(best_seed_counts):
        message = f"Each start reaches the best result with {best_seed_counts.max()} of {SEED_COUNT} seeds."
    else:
        message = (
            f"{format_list(best_titles)} {'reaches' if len(best_titles) == 1 else 'reach'} the best result with "
            f"{best_seed_counts.max()} of {SEED_COUNT} seeds, "
            f"and {best_seed_counts.idxmin()} with {best_seed_counts.min() or 'none'}."
        )
    if outlier_centre_counts.any():
        count_text = "once" if outlier_centre_counts.max() == 1 else f"{outlier_centre_counts.max()} times"
        message += f" {outlier_centre_counts.idxmax()} put a centre on an outlier {count_text}."
    return message
