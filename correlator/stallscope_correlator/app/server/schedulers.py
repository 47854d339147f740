"""Follows every configured scheduler."""

from contextlib import AbstractAsyncContextManager

from stallscope_collector import hostlist, plugins
from stallscope_collector.clock import HOUR
from stallscope_correlator.app.server.service import Correlator, in_background
from stallscope_correlator.inputs import schedulers
from stallscope_correlator.inputs.schedulers.follower import SchedulerFollower


def follow_schedulers(correlator: Correlator) -> AbstractAsyncContextManager[None]:
    settings = correlator.settings
    scope = frozenset(hostlist.expand(settings.hosts))
    followers = []
    for kind in plugins.collect(schedulers.__name__, "SCHEDULER"):
        for cluster in getattr(settings, kind.kind):
            scheduler = kind(cluster, correlator.now)
            # An hour more, because following Prometheus itself begins in the past.
            scheduler.history_s = (settings.prometheus.history_hours + 1) * HOUR if settings.prometheus.url else 0
            followers.append(SchedulerFollower(scheduler, correlator.store, scope, correlator.now))
    return in_background(*(follower.run() for follower in followers))
