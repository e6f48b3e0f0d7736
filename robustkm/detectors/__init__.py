"""The registry of outlier detectors, in menu order."""

from robustkm.detectors import (
    abod,
    adjusted_boxplot,
    autoencoder,
    boxplot,
    centroid_distance,
    dbscan,
    isolation_forest,
    knn,
    ldof,
    lof,
    one_class_svm,
    oversampling_pca,
    zscore,
)
from robustkm.detectors.detector import Detector

_ORDERED_DETECTORS: tuple[Detector, ...] = (
    boxplot.METHOD,
    zscore.METHOD,
    lof.METHOD,
    adjusted_boxplot.METHOD,
    knn.METHOD,
    dbscan.METHOD,
    isolation_forest.METHOD,
    one_class_svm.METHOD,
    autoencoder.METHOD,
    centroid_distance.METHOD,
    ldof.METHOD,
    abod.METHOD,
    oversampling_pca.METHOD,
)
DETECTORS = {method.key: method for method in _ORDERED_DETECTORS}
