"""`robustkm methods`: print every method registry."""

import textwrap
from argparse import Namespace
from collections.abc import Iterator, Mapping

from robustkm.algorithms import ALGORITHMS
from robustkm.utils.terminal import print_lines
from robustkm.detectors import DETECTORS
from robustkm.distances import DISTANCES
from robustkm.initialisers import INITIALISERS
from robustkm.registry import Method, MethodParameter

_REGISTRIES: dict[str, Mapping[str, Method]] = {
    "Algorithms (--algorithm KEY, --option NAME=VALUE)": ALGORITHMS,
    "Outlier methods (--outlier KEY or none, --outlier-option NAME=VALUE)": DETECTORS,
    "Starts (--init KEY)": INITIALISERS,
    "Distances (--distance KEY)": DISTANCES,
}


def run_command(arguments: Namespace) -> None:
    """Print the description and options of every method."""
    print_lines(*_iter_registry_lines())


def _iter_registry_lines() -> Iterator[str]:
    for title, registry in _REGISTRIES.items():
        yield from (title, "")
        for method in registry.values():
            yield f"  {method.key}: {method.title}"
            paragraphs = [method.use_when, f"Source: {method.source}."]
            if method.reconstruction:
                paragraphs.append(f"A reconstruction. {method.reconstruction}")
            for paragraph in (*paragraphs, *map(_format_option, method.params)):
                yield from textwrap.wrap(paragraph, 100, initial_indent=" " * 6, subsequent_indent=" " * 8)
            yield ""


def _format_option(param: MethodParameter) -> str:
    if isinstance(param.default, bool):
        allowed = "true or false"
    else:
        allowed = " or ".join(param.choices) or f"{param.low:g} to {param.high:g}"
    return f"{param.name}={str(param.default).lower()} ({allowed}): {param.help}"
