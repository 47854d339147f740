"""A management host whose inventory comes from a recording."""

import tomllib

from stallscope_collector.sources.facility.inventory import KIND, TargetInventory
from tests.collector.nodes import Node


class ManagementHost(Node):
    def __init__(self, inventory):
        super().__init__(TargetInventory, targets={"inventory": "/targets.toml"})
        self.tick(answers={KIND: {"/targets.toml": tomllib.loads(inventory)}})
