"""Keeps a data directory in an S3 bucket, and reads it from there. See docs/scaling.md."""

from stallscope_correlator.common.settings.bucket import BucketSettings
from stallscope_correlator.store.origin import Bucket


def bucket_at(url: str, settings: BucketSettings) -> Bucket:
    credentials = str(settings.credentials_file.absolute()) if settings.credentials_file else None
    return Bucket(url.removesuffix("/"), settings.endpoint, settings.region, credentials)
