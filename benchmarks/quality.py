"""How right the first answer is, on labelled tables, clean and spoiled.

    python benchmarks/quality.py [--data DIRECTORY] [--real DIRECTORY] [--wide FILE] [--seeds N]
                                 [--only PART ...]

DIRECTORY and its `more` hold CSV files whose last column is the label; without it the bundled samples
are used. The score is the adjusted Rand index (ARI) on the genuine rows, flagged or not, so
discarding rows earns nothing. It exits with 1 if the default misses a target.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler

from robustkm import InputError, Preparation, RobustKMeans, Settings, read_table, run_on
from robustkm.algorithms import ALGORITHMS, fit_clusters
from robustkm.analysis.validation import validate_run
from robustkm.data.table import Table
from robustkm.features import Features
from robustkm.preprocessing.build_features import build_features
from robustkm.preprocessing.contamination import CONTAMINATION_KINDS, generate_outlier_rows
from robustkm.preprocessing.samples import SAMPLES, load_sample
from robustkm.profiling.roles import find_label_column
from robustkm.utils.arrays import BoolArray, FloatArray, IntArray
from robustkm.views.verdict import build_verdict

CONDITIONS = ("clean", *CONTAMINATION_KINDS)
BUNDLED_SAMPLES = ("iris", "wine", "penguins", "customers", "patients")
GIVEN_K, AUTO_K, PLAIN = "**Default, told K**", "**Default, not told K**", "Plain K-Means, told K"

LabelledTables = dict[str, tuple[FloatArray, IntArray]]
Clusterer = Callable[[FloatArray, int, int], tuple[IntArray, BoolArray]]  # (values, K, seed) -> (labels, outlier mask)
Check = tuple[str, bool]


def fit_estimator(values: FloatArray, k: Any, seed: int, **parameters: Any) -> tuple[IntArray, BoolArray]:
    model = RobustKMeans(k, random_state=seed).set_params(**parameters).fit(values)
    return model.labels_, model.outlier_mask_


def fit_algorithm(values: FloatArray, k: int, seed: int, key: str) -> tuple[IntArray, BoolArray]:
    try:
        fit = fit_clusters(Features.from_array(values), Settings(k=k, seed=seed, algorithm=key))
    except InputError:  # finding no cluster at all scores 0
        return np.zeros(len(values), np.intp), np.zeros(len(values), bool)
    return fit.labels, fit.outlier_mask


def fit_plain_kmeans(values: FloatArray, k: int, seed: int) -> tuple[IntArray, BoolArray]:
    labels = KMeans(k, n_init=10, random_state=seed).fit_predict(StandardScaler().fit_transform(values))
    return labels, np.zeros(len(values), bool)


def fit_gaussian_mixture(values: FloatArray, k: int, seed: int) -> tuple[IntArray, BoolArray]:
    model = GaussianMixture(k, n_init=10, random_state=seed)
    return model.fit_predict(StandardScaler().fit_transform(values)), np.zeros(len(values), bool)


METHODS: dict[str, dict[str, Clusterer]] = {
    "default": {
        PLAIN: fit_plain_kmeans,
        "`GaussianMixture`, told K": fit_gaussian_mixture,
        GIVEN_K: fit_estimator,
        AUTO_K: partial(fit_estimator, n_clusters="auto"),
    },
    "variants": {
        "Round groups": partial(fit_estimator, shapes="round"),
        "Shapes always learned": partial(fit_estimator, shapes="learned"),
        "No log scales": partial(fit_estimator, log_scale=False),
        "No screen": partial(fit_estimator, screen=False),
        "Boxplot loop alone": partial(fit_estimator, screen=False, column_weights="equal", log_scale=False),
        "`zscore`": partial(fit_estimator, outlier="zscore"),
        "`lof`": partial(fit_estimator, outlier="lof"),
    },
    "algorithms": {
        f"`{key}`": partial(fit_algorithm, key=key)
        for key, each in ALGORITHMS.items()
        if each.feature_kind == "numeric" and key not in ("robust", "kmeans")
    },
}


def load_labelled_tables(directory: Path) -> LabelledTables:
    paths = sorted([*directory.glob("*.csv"), *directory.glob("more/*.csv")], key=lambda path: path.stem)
    frames = {path.stem: pd.read_csv(path) for path in paths}
    return {
        name: (frame.iloc[:, :-1].to_numpy(np.float64), pd.factorize(frame.iloc[:, -1])[0])
        for name, frame in frames.items()
    }


def load_bundled_tables() -> LabelledTables:
    """Return the labelled numeric samples, without their injected outliers."""
    tables = {}
    for key in BUNDLED_SAMPLES:
        table, preparation = load_sample(key), SAMPLES[key].preparation
        features = build_features(table, preparation)
        labels = table.frame[find_label_column(table, preparation)].to_numpy()[features.rows]
        inlier_mask = labels != "outlier"
        tables[key] = features.inverse_transform(features.values[inlier_mask]), pd.factorize(labels[inlier_mask])[0]
    return tables


def score_method(
    method: Clusterer, seed_count: int, table_index: int, table: tuple[FloatArray, IntArray]
) -> pd.DataFrame:
    (values, true_labels), records = table, []
    for (condition_index, condition), seed in product(enumerate(CONDITIONS), range(seed_count)):
        rng = np.random.default_rng([seed, table_index, condition_index])
        injected_rows = generate_outlier_rows(values, condition, rng) if condition_index else values[:0]
        labels, flagged = method(np.vstack([values, injected_rows]), int(true_labels.max()) + 1, seed)
        ari = adjusted_rand_score(true_labels, labels[: len(true_labels)])
        false_positive_rate = flagged[: len(true_labels)].mean()
        records.append(
            (
                table_index,
                condition,
                ari,
                false_positive_rate,
                flagged[len(true_labels) :].sum() / max(len(injected_rows), 1),
            )
        )
    return pd.DataFrame(records, columns=["table", "condition", "ari", "flagged", "caught"])


def check_quality(results: dict[str, pd.DataFrame], names: list[str]) -> Iterator[Check]:
    clean = {
        title: scores[scores.condition == "clean"].groupby("table").mean(numeric_only=True)
        for title, scores in results.items()
    }
    for title, min_ari in ((GIVEN_K, 0.76), (AUTO_K, 0.72)):
        means, name = results[title].groupby("condition").mean(), title.strip("*")
        yield (f"{name}: mean ARI {means.ari['clean']:.3f} (at least {min_ari})", means.ari["clean"] >= min_ari)
        for kind in CONTAMINATION_KINDS:
            ratio = means.ari[kind] / means.ari["clean"]
            yield f"{name}: {kind} keeps {ratio:.3f} of that (at least 0.97)", ratio >= 0.97
        for kind, fraction in (("far", 0.95), ("slip", 0.85)):
            recall = means.caught[kind]
            yield (f"{name}: {recall:.1%} of {kind} rows caught (at least {fraction:.0%})", recall >= fraction)
        flagged = clean[title].flagged
        text = f"{flagged.mean():.1%} of clean rows flagged, at worst {flagged.max():.1%}"
        yield (f"{name}: {text} (at most 1.5% and 10%)", flagged.mean() <= 0.015 and flagged.max() <= 0.1)
    loss = clean[PLAIN].ari - clean[GIVEN_K].ari
    worst_text = f"{loss.max():.3f}, {names[int(loss.argmax())]}"
    yield f"largest loss to plain K-Means: {worst_text} (under 0.1)", loss.max() < 0.1


def check_false_positives(real_directory: Path | None) -> Iterator[Check]:
    for outlier in ("boxplot", "zscore", "lof"):
        for n_samples, n_features in ((15, 10), (24, 60), (900, 10)):
            fractions = []
            for rng in map(np.random.default_rng, range(20)):
                centres = rng.uniform(-5, 5, (3, n_features)).repeat(n_samples // 3, axis=0)
                values = centres + rng.normal(size=centres.shape)
                fractions.append(fit_estimator(values, 3, 0, outlier=outlier)[1].mean())
            text = f"{np.mean(fractions):.1%} of Gaussian groups, {n_samples} x {n_features} (at most 2%)"
            yield f"{outlier} flags {text}", bool(np.mean(fractions) <= 0.02)
        for name in ("credit-cards.csv", "wholesale.csv") if real_directory else ():
            run = run_on(read_table(Path(real_directory or "") / name), Settings(outlier=outlier))
            fraction = float(run.fit.outlier_mask.mean())
            yield (f"{outlier} flags {fraction:.1%} of {name}, at K = {run.fit.k} (at most 3%)", fraction <= 0.03)


def check_wide_table(path: Path) -> Check:
    frame = pd.read_csv(path)
    values = frame.select_dtypes("number").to_numpy(np.float64)
    fraction = max(fit_estimator(values, k, 0)[1].mean() for k in ("auto", frame.iloc[:, -1].nunique()))
    size = " x ".join(map(str, values.shape))
    return f"{fraction:.1%} of {path.name}, {size}, is flagged (at most 10%)", bool(fraction <= 0.1)


def get_verdict_and_labels(values: FloatArray, k: Any) -> tuple[str, IntArray]:
    frame = pd.DataFrame(values).add_prefix("size ")
    run = run_on(Table.from_frame(frame), Settings(k=k, preparation=Preparation(columns=tuple(frame))))
    return build_verdict(run, validate_run(run)).kind, run.fit.labels


def get_unimodal_verdict(kind: str, seed: int) -> str:
    rng = np.random.default_rng(seed)
    shape = rng.choice([40, 150, 500]), rng.choice([1, 2, 3, 6, 12])
    values = {
        "Gaussian": rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1])),
        "uniform": rng.uniform(size=shape),
        "lognormal": rng.lognormal(0, rng.choice([0.3, 0.6, 1]), shape),
    }
    return get_verdict_and_labels(values[kind], "auto" if seed % 2 else 3)[0]


def get_table_verdict(table: tuple[FloatArray, IntArray]) -> str | None:
    kind, labels = get_verdict_and_labels(table[0], int(table[1].max()) + 1)
    return kind if adjusted_rand_score(table[1], labels) >= 0.6 else None


def check_verdicts(tables: LabelledTables, pool: ProcessPoolExecutor) -> Iterator[Check]:
    for distribution in ("Gaussian", "uniform", "lognormal"):
        false_positive_count = list(pool.map(get_unimodal_verdict, [distribution] * 60, range(60))).count("distinct")
        yield (
            f"one {distribution} cloud is called distinct in {false_positive_count} of 60 seeds (at most 3)",
            false_positive_count <= 3,
        )
    kinds = {n: k for n, k in zip(tables, pool.map(get_table_verdict, tables.values()), strict=True) if k}
    not_distinct = {name: kind for name, kind in kinds.items() if kind != "distinct"}
    text = f"{len(kinds) - len(not_distinct)} of {len(kinds)} results with ARI 0.6 or more are distinct"
    yield f"{text} (all); the others: {not_distinct or 'none'}", not not_distinct


def main() -> None:
    parts = [*METHODS, "flags", "verdict"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="DIRECTORY")
    parser.add_argument("--real", type=Path, metavar="DIRECTORY", help="credit-cards.csv, wholesale.csv")
    parser.add_argument("--wide", type=Path, metavar="FILE", help="a wide table, its label last")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=parts, default=["default", "flags", "verdict"])
    arguments = parser.parse_args()
    tables = load_labelled_tables(arguments.data) if arguments.data else load_bundled_tables()
    if not tables:
        parser.error(f"{arguments.data} holds no CSV file")

    print(f"Mean ARI over {len(tables)} tables and {arguments.seeds} seed(s).\n")
    print("| Method |", " | ".join(CONDITIONS), "| Every third table, clean |")
    print("|---" * (len(CONDITIONS) + 2) + "|")
    results, checks = {}, list[Check]()
    with ProcessPoolExecutor() as pool:
        for title, method in (pair for part in arguments.only for pair in METHODS.get(part, {}).items()):
            table_scores = pool.map(partial(score_method, method, arguments.seeds), range(len(tables)), tables.values())
            results[title] = scores = pd.concat(table_scores)
            ari = scores.groupby("condition").ari.mean()
            held_out_ari = scores[(scores.condition == "clean") & (scores.table % 3 == 2)].ari.mean()
            cells = (f"{mean:.3f}" for mean in (*ari[list(CONDITIONS)], held_out_ari))
            print(f"| {title} |", " | ".join(cells), "|", flush=True)
        if "default" in arguments.only:
            checks += check_quality(results, list(tables))
        if "flags" in arguments.only:
            checks += check_false_positives(arguments.real)
            checks += [check_wide_table(arguments.wide)] if arguments.wide else []
        if "verdict" in arguments.only:
            checks += check_verdicts(tables, pool)
    print("", *(f"{'met   ' if target_met else 'MISSED'} {text}" for text, target_met in checks), sep="\n")
    sys.exit(0 if all(target_met for _, target_met in checks) else 1)


if __name__ == "__main__":
    main()
