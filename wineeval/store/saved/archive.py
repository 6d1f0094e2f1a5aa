"""A skops file as plain data, read without building any object that it names."""

import io
import json
from collections.abc import Iterator
from typing import Any
from zipfile import ZipFile

from wineeval.store.saved.arrays import read_array

type Node = dict[str, Any]


class Archive:
    def __init__(self, stored: bytes) -> None:
        self.file = ZipFile(io.BytesIO(stored))
        self.root: Node = json.loads(self.file.read("schema.json"))

    def nodes(self) -> Iterator[Node]:
        waiting: list[Any] = [self.root]
        while waiting:
            if isinstance(part := waiting.pop(), list):
                waiting += part
            elif isinstance(part, dict):
                if isinstance(part.get("__loader__"), str):
                    yield part
                waiting += part.values()

    def modules(self) -> set[str]:
        return {node["__module__"].partition(".")[0] for node in self.nodes()}

    def value(self, node: Node) -> Any:
        """An object becomes a bare one, whose class has the same name."""
        content = node.get("content")
        match node["__loader__"], content:
            case "JsonNode", str():
                return json.loads(content)
            case "NdArrayNode", None:
                return read_array(self.file, node["file"])[()]
            case "BytearrayNode", _:
                return self.file.read(node["file"])
            case "ListNode" | "TupleNode", list():
                return [self.value(item) for item in content]
            case "DictNode", dict():
                return {key: self.value(item) for key, item in content.items()}
            case "ObjectNode" | "TreeNode", dict():
                return type(node["__class__"], (), self.value(content))()
        return None
