import shlex

from robustkm.persistence import save_model
from tests.helpers import CLUSTERING_CASES, run_on_case


def test_apply_prints_drift_warning_first_and_refit_preserves_names(cli_runner):
    names = "Gold", "Silver", "Bronze"
    save_model(run_on_case("week-1").with_cluster_names(names), "model.json")
    _, stdout, _ = cli_runner("apply model.json", CLUSTERING_CASES / "drift-new.csv", "-o", "out.csv")
    first_line, refit_hint, *_ = stdout.splitlines()
    assert first_line.startswith("The model no longer fits")
    exit_code, stdout, _ = cli_runner("", *shlex.split(refit_hint.partition("run: robustkm")[2]))
    assert exit_code == 0 and all(name in stdout for name in names)
