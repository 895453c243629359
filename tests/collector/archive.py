"""Reads a bundle back with the standard library alone, as a stream."""

import json
import tarfile


class Archive:
    def __init__(self, path):
        with tarfile.open(path, "r|gz") as archive:
            self.files = {entry.name: archive.extractfile(entry).read().decode() for entry in archive}
        self.manifest = json.loads(self.files["manifest.json"])
        self.text = "\n".join(self.files.values())

    def under(self, folder):
        return {name: text for name, text in self.files.items() if name.startswith(f"{folder}/")}

    def items(self, resource):
        return [item for page in self.under(f"objects/{resource}").values() for item in json.loads(page)["items"]]

    def names(self, resource):
        return [item["metadata"]["name"] for item in self.items(resource)]

    def changes(self, resource):
        return [json.loads(line) for line in self.files[f"watch/{resource}.jsonl"].splitlines()]

    def commands(self, **wanted):
        return [entry for entry in self.manifest["commands"] if wanted.items() <= entry.items()]
