"""Follows every configured scheduler."""

from contextlib import AbstractAsyncContextManager

from stallscope_collector import hostlist, plugins
from stallscope_correlator.app.server.service import Correlator, in_background
from stallscope_correlator.inputs import schedulers
from stallscope_correlator.inputs.schedulers.follower import Follower


def follow_schedulers(correlator: Correlator) -> AbstractAsyncContextManager[None]:
    settings = correlator.settings
    scope = frozenset(hostlist.expand(settings.hosts))
    followers = [
        Follower(kind(cluster, correlator.now), correlator.store, scope, correlator.now)
        for kind in plugins.collect(schedulers.__name__, "SCHEDULER")
        for cluster in getattr(settings, kind.kind)
    ]
    return in_background(*(follower.run() for follower in followers))
