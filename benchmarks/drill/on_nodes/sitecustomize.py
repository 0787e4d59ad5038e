"""Python loads this on the drill's nodes.

Even when told its address, Ray finds it again by asking the kernel for the route to a public name
server, and no setting stops that. Here it asks for the route to the drill's head.
"""

import os
import sys
from importlib.machinery import PathFinder
from typing import Any


class _StayInside:
    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> Any:
        if name != "ray._private.services":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_redirect(module: Any) -> None:
            load(module)
            ask, head = module.node_ip_address_from_perspective, os.environ["CINGULUM_DRILL_HEAD"]
            module.node_ip_address_from_perspective = lambda address=None: ask(address or head)

        spec.loader.exec_module = load_and_redirect
        return spec


sys.meta_path.insert(0, _StayInside)
