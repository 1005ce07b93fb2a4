"""Put the study's sources in the wheel, for `cvm init`, without a second copy in the checkout."""

import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StudySources(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            sys.path.insert(0, self.root)
            from cvmlib.template import sources

            for name, path in sources().items():
                target = f"cvmlib/sources/{name}" if self.target_name == "wheel" else name
                build_data["force_include"][str(path)] = target
