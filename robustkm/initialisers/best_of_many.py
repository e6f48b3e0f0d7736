"""The default initialiser: enough k-means++ runs to find the best solution reliably."""

from dataclasses import replace

from robustkm.initialisers import kmeans_plus_plus

DEFAULT_N_INIT = 30

METHOD = replace(
    kmeans_plus_plus.METHOD,
    key="auto",
    title="Best of many",
    use_when="Use it for a steady answer: many starts are tried, and the best is replayed.",
    source="k-means++ starts, by Arthur & Vassilvitskii (2007)",
    default_n_init=DEFAULT_N_INIT,
)
