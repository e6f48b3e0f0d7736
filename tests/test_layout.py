"""The allowed dependencies between packages, and the naming rules that can be checked."""

import ast
from collections import Counter, defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter

import pytest

from robustkm.utils.paths import APP_ROOT, PACKAGE_DIRECTORY

# Lowest first. A package may import only from earlier layers. `SHARED_TYPES` stands for the modules in robustkm/.
SHARED_TYPES = "shared types"
LAYERS = [
    ("utils",),
    (SHARED_TYPES,),
    ("settings",),
    ("data", "cell_check"),
    ("io", "profiling"),
    ("transforms",),
    ("preprocessing", "distances", "detectors"),
    ("initialisers",),
    ("engine",),
    ("algorithms",),
    ("analysis",),
    ("persistence",),
    ("views",),
    ("teaching",),
    ("server", "estimator"),
    ("cli", "dashboard"),
    ("__init__", "__main__"),
]
LAYER_INDEX = {name: index for index, names in enumerate(LAYERS) for name in names}
METHOD_PACKAGES = ("engine", "algorithms", "initialisers", "detectors", "distances")


@cache
def parse_modules():
    """Return each module's syntax nodes, by its dotted name within the package, or as `pages.NAME`."""
    paths = {path: path.relative_to(PACKAGE_DIRECTORY) for path in PACKAGE_DIRECTORY.rglob("*.py")}
    paths |= {path: path.relative_to(APP_ROOT) for path in (APP_ROOT / "pages").glob("*.py")}
    return {
        ".".join(name.with_suffix("").parts): list(ast.walk(ast.parse(path.read_bytes())))
        for path, name in paths.items()
    }


def iter_imports():
    """Yield (module, full dotted name of something that it imports), lazy and local imports included."""
    for module, nodes in parse_modules().items():
        for node in nodes:
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


@cache
def list_internal_imports():
    """Return (importing module, imported module) for each import within the package."""
    modules, pairs = parse_modules(), []
    for module, name in iter_imports():
        if is_within(name, "robustkm") and not is_within(module, "pages"):
            parts = name.split(".")[1:]
            candidates = (parts, [*parts, "__init__"], parts[:-1], [*parts[:-1], "__init__"])
            pairs.append((module, next(filter(modules.__contains__, map(".".join, candidates)))))
    return pairs


def is_within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


def get_top_level_name(module):
    name = module.split(".")[0]
    return name if "." in module or name in LAYER_INDEX else SHARED_TYPES


def get_package(module):
    """Return the innermost package of `module`. A subpackage is separate from its parent."""
    return module.rpartition(".")[0] or get_top_level_name(module)


def find_cycle(edges):
    graph = defaultdict(set)
    for importer, imported in edges:
        graph[importer] |= {imported} - {importer}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_packages_import_only_from_lower_layers():
    edges = {tuple(map(get_top_level_name, pair)) for pair in list_internal_imports()}
    assert {("engine", "detectors"), ("transforms", "io"), ("io", SHARED_TYPES)} <= edges
    assert not {(a, b) for a, b in edges if a != b and LAYER_INDEX[a] <= LAYER_INDEX[b]}


def test_subpackages_form_no_cycle():
    edges = {tuple(map(get_package, pair)) for pair in list_internal_imports()}
    assert ("dashboard.components", "dashboard.state") in edges
    assert find_cycle(edges) is None
    assert find_cycle(edges | {("dashboard.state", "dashboard.components")})


def test_modules_form_no_cycle():
    assert find_cycle(list_internal_imports()) is None


def test_only_dashboard_and_server_import_streamlit():
    importers = {module for module, name in iter_imports() if is_within(name, "streamlit")}
    assert {module.split(".")[0] for module in importers} == {"dashboard", "pages", "server"}


@pytest.mark.parametrize(
    ("attribute", "owners"),
    [("session_state", ["server.streamlit_internals", "dashboard.state"]), ("query_params", ["dashboard.state"])],
)
def test_client_state_is_accessed_only_by_its_owners(attribute, owners):
    accessors = {
        module
        for module, nodes in parse_modules().items()
        if any(isinstance(node, ast.Attribute) and node.attr == attribute for node in nodes)
    }
    assert accessors
    assert not {module for module in accessors if not is_within(module, *owners)}


def test_methods_import_only_method_settings():
    imports = {
        (module, name.removeprefix("robustkm.settings."))
        for module, name in iter_imports()
        if is_within(module, *METHOD_PACKAGES) and is_within(name, "robustkm.settings")
    }
    assert imports
    assert not {pair for pair in imports if not is_within(pair[1], "MethodSettings", "method", "declarations")}


def test_only_two_modules_import_streamlit_internals():
    documented = ("streamlit.delta_generator", "streamlit.column_config")
    importers = {
        module for module, name in iter_imports() if name.startswith("streamlit.") and not is_within(name, *documented)
    }
    assert importers == {"server.streamlit_internals", "server.launcher"}


def test_class_names_are_unique():
    nodes = (*module_nodes for module_nodes in parse_modules().values())
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert counts["Fit"] == 1
    assert not [name for name, count in counts.items() if count > 1]
