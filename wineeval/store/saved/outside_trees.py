"""scikit-learn's trees inside a user's own model: checked, and carried to the installed layout.

Their compiled code trusts its node indices, and their layout changes between releases.
"""

import gc
import io
import json
from functools import cache
from types import FunctionType, ModuleType
from typing import Any
from zipfile import ZipFile

import numpy as np
lazy from sklearn.tree import DecisionTreeRegressor

from wineeval.models.plain.trees import LEAF, check_nodes
from wineeval.store.saved.archive import Archive

_ENSEMBLES = ("sklearn.ensemble._forest", "sklearn.ensemble._gb")


def check_trees(archive: Archive) -> bool:
    """Whether any has another layout than the installed scikit-learn's."""
    layouts, owners = set(), {}
    for node in archive.nodes():
        if node["__loader__"] == "DictNode" and "tree_" in node["content"]:
            owners[id(node["content"]["tree_"])] = node["content"].get("n_features_in_")
        if node["__loader__"] == "TreeNode":
            tree, width = archive.value(node), archive.value(node["__reduce__"]["args"])[0]
            if owner := owners.get(id(node)):  # the width that rows are checked against
                width = min(width, archive.value(owner))
            nodes = tree.nodes[: tree.node_count]
            check_nodes(nodes["left_child"], nodes["right_child"], nodes["feature"], width)
            layouts.add(nodes.dtype.names)
    return bool(
        layouts
        and layouts
        != {_fitted(DecisionTreeRegressor, 1).tree_.__reduce__()[2]["nodes"].dtype.names}
    )


def without_trees(archive: Archive) -> bytes:
    """The same file with each tree as a dict, for `rebuild_trees` to finish."""
    for node in [node for node in archive.nodes() if node["__loader__"] == "TreeNode"]:
        node |= node.pop("content") | {"__id__": node["__id__"]}
    rewritten = io.BytesIO()
    with ZipFile(rewritten, "w") as file:
        for name in set(archive.file.namelist()) - {"schema.json"}:
            file.writestr(name, archive.file.read(name))
        file.writestr("schema.json", json.dumps(archive.root))
    return rewritten.getvalue()


def rebuild_trees(model: Any) -> None:
    """What the file lacks is taken from an estimator of the same class, fitted here."""
    waiting, seen = [model], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type | ModuleType | FunctionType):
            continue
        seen.add(id(part))
        holds_objects = isinstance(part, np.ndarray) and part.dtype == object
        waiting += part.ravel().tolist() if holds_objects else gc.get_referents(part)
        own = getattr(part, "__dict__", {})
        if isinstance(own.get("tree_"), dict):
            part.tree_ = _tree(own["tree_"], part)
        if "tree_" in own or ("estimators_" in own and _stock(part).__module__ in _ENSEMBLES):
            own |= vars(_fitted(_stock(part), part.n_features_in_)) | own


def _stock(estimator: Any) -> type:
    classes = type(estimator).__mro__
    return next((each for each in classes if each.__module__.startswith("sklearn.")), object)


def _tree(old: dict[str, Any], owner: Any) -> Any:
    make, arguments, state = _fitted(DecisionTreeRegressor, owner.n_features_in_).tree_.__reduce__()
    nodes = state["nodes"][1 * (old["nodes"]["left_child"] == LEAF)]  # its root, or a leaf
    for name in old["nodes"].dtype.names:
        nodes[name] = old["nodes"][name]  # a field that this release lacks is an error
    n_classes = np.full(owner.n_outputs_, getattr(owner, "n_classes_", 1), np.intp)
    tree = make(arguments[0], n_classes, owner.n_outputs_, *arguments[3:])
    tree.__setstate__(old | {"nodes": nodes})
    return tree


@cache
def _fitted(kind: type, width: int) -> Any:
    return kind().fit(np.arange(2.0)[:, None] + np.zeros(width), [0, 1])
