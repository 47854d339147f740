"""Publishes to the bucket, if there is one. A correlator that finds another to be its owner stops."""

from contextlib import AbstractAsyncContextManager, nullcontext

from stallscope_correlator.app.server.service import Correlator
from stallscope_correlator.store.origin import Bucket


def publish_to_bucket(correlator: Correlator) -> AbstractAsyncContextManager[None]:
    if not isinstance(bucket := correlator.store.snapshot().manifest.origin, Bucket):
        return nullcontext()
    from stallscope_correlator.store.bucket.sync import BucketSync

    sync = BucketSync(bucket, correlator.settings.bucket, correlator.store, correlator.now)
    correlator.metrics.register(sync)
    return sync.running()
