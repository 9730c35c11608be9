"""Each floor of the package imports only from the floors below it."""

import ast

from running import ROOT

FLOORS = [
    {"errors", "kernels"},
    {"engine", "storage"},
    {"layers", "text"},
    {"models"},
    {"attribution", "training"},
    {"validation"},
    {"results"},
    {"report"},
    {"cli"},
    {"__main__", "__init__"},
]
HEIGHT = {name: height for height, names in enumerate(FLOORS) for name in names}


def imports(path):
    """All but those of `_repr_html_`, which a notebook can only find on the result itself."""
    tree = ast.parse(path.read_text())
    hooks = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == "_repr_html_"]
    for node in set(ast.walk(tree)).difference(*map(ast.walk, hooks)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_imports_only_go_down_and_never_to_a_peer():
    paths = [path.relative_to(ROOT / "minilrp") for path in (ROOT / "minilrp").rglob("*.py")]
    paths += [path.relative_to(ROOT) for path in (ROOT / "kernels").rglob("*.py")]
    for path in paths:
        own = path.parts[0].removesuffix(".py")
        for module in imports(ROOT / "minilrp" / path):
            package, _, rest = module.partition(".")
            floor = rest.partition(".")[0]
            assert package not in ("torch", "jax"), path
            if package == "minilrp" and floor not in (own, "errors"):
                assert HEIGHT[floor] < HEIGHT[own], f"{path} imports {module}"
