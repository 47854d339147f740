"""Decides which names mean the same node. Agents, schedulers and inventories often differ only in the domain."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import accumulate

DOMAIN = r"^([^.]*[a-z][^.]*)\..*"
"""Matches a lower-case name that has a domain, and captures the rest. An IP address has no domain."""
_DOMAIN = re.compile(DOMAIN)


def without_domain(name: str) -> str:
    """Several nodes may share the result. Use `NodeNames.short` to tell nodes apart."""
    name = name.lower()
    return found[1] if "." in name and (found := _DOMAIN.match(name)) else name


def prefixes(name: str) -> list[str]:
    """`a`, `a.b` and `a.b.c` for `A.b.c`."""
    name = name.lower()
    return list(accumulate(name.split("."), "{}.{}".format)) if _DOMAIN.match(name) else [name]


def may_be_same(one: str, other: str) -> bool:
    """Whether the names are equal, or one is the other with a domain added."""
    return one.lower() in prefixes(other) or other.lower() in prefixes(one)


class NodeNames:
    """A short name means the same node as a long one only if no other node has that short name."""

    def __init__(self, known: Iterable[str] = (), preferred: Iterable[str] = ()) -> None:
        """Where a short name fits several nodes but only one of `preferred`, it means that one."""
        preferred = {name.lower() for name in preferred}
        alike = defaultdict(set)
        for name in preferred | {name.lower() for name in known}:
            if found := _DOMAIN.match(name):
                alike[found[1]].add(name)
        self.ambiguous: set[str] = set()
        """The names without a domain that several nodes share."""
        self.completions: dict[str, str] = {}
        """Among those nodes, the whole name for each prefix that means only one."""
        for host, names in alike.items():
            if len(names) > 1 and len(whole := names - {each for name in names for each in prefixes(name)[:-1]}) > 1:
                self.ambiguous.add(host)
                self.completions |= _completions(whole, preferred)

    def short(self, name: str) -> str:
        """The same for all names of one node, and different for other nodes. In SQL this is `short_name`."""
        host, name = without_domain(name), name.lower()
        return self.completions.get(name, name) if host in self.ambiguous else host

    def match(self, nodes: Iterable[str], agents: Iterable[str]) -> list[tuple[str, str]]:
        """Each pair of a node and an agent that mean the same machine. A renamed agent may give a node two pairs."""
        named = defaultdict(list)
        for agent in dict.fromkeys(agents):
            named[self.short(agent)].append(agent)
        return [(node, agent) for node in dict.fromkeys(nodes) for agent in named.get(self.short(node), ())]


def _completions(whole: Collection[str], preferred: set[str]) -> dict[str, str]:
    longer = defaultdict(list)
    for name in whole:
        for prefix in prefixes(name):
            longer[prefix].append(name)
    unique = {prefix: names[0] for prefix, names in longer.items() if len(names) == 1}
    chosen = {unique[name] for name in preferred & unique.keys()}
    narrowed = {prefix: chosen.intersection(names) or set(names) for prefix, names in longer.items()}
    return {prefix: min(names) for prefix, names in narrowed.items() if len(names) == 1 and prefix not in names}
