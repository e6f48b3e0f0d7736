"""The registry of initialisers, in menu order."""

from robustkm.initialisers import best_of_many, ifkm_od, ikm_od, ikp_od, kmeans_plus_plus, random_rows

INITIALISERS = {
    method.key: method
    for method in (
        best_of_many.METHOD,
        kmeans_plus_plus.METHOD,
        random_rows.METHOD,
        ikm_od.METHOD,
        ifkm_od.METHOD,
        ikp_od.METHOD,
    )
}
