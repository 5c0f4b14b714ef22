"""pyproject.toml says which parts may import which. This adds what no contract can say."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_even_for_their_types():
    graph = grimp.build_graph("crawler", "scheduler", cache_dir=None)
    # The package itself only names what users import, and loads that on first use.
    modules = graph.modules - {"crawler"}
    imports = {name: graph.find_modules_directly_imported_by(name) & modules for name in modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(modules) > 200
