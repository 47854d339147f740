"""The S3 client: gets, puts, lists and deletes the objects under one prefix. It needs the extra `s3`."""

import hashlib
import logging
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from stallscope_correlator.store.bucket_errors import BucketError, ConflictError

_KEYS_PER_DELETE = 1000


class Object(NamedTuple):
    content: bytes
    version: str


class Objects:
    """Its methods block, and raise `BucketError`, or `FileNotFoundError` for an object that is not there."""

    def __init__(
        self, url: str, endpoint: str | None, region: str | None, credentials_file: str | None, connections: int
    ) -> None:
        self.outage: str | None = None
        """Set while the correlator cannot publish, so that its reads fail at once and do not wait for a timeout."""
        self.quotes_etags: bool | None = None
        """The form of `If-Match` that the store takes. None until it has been tried."""
        self._url = url
        self._name, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        with self._translating_errors(""):
            self._client = _client(endpoint, region, credentials_file, connections)

    def get(self, path: str, span: tuple[int, int] | None = None) -> Object:
        """`span` is a half-open range of bytes."""
        wanted = {"Range": f"bytes={span[0]}-{span[1] - 1}"} if span else {}
        with self._translating_errors(path):
            reply = self._client.get_object(Bucket=self._name, Key=self._prefix + path, **wanted)
            return Object(reply["Body"].read(), reply["ETag"])

    def put(self, path: str, content: bytes) -> str:
        """Returns the new version."""
        return self._put(path, content)

    def replace(self, path: str, content: bytes, version: str | None) -> str:
        """Put it only over that version, or with None only if there is none. Returns the new version."""
        if version is None:
            return self._put(path, content, IfNoneMatch="*")
        return self._put(path, content, IfMatch=version.strip('"') if self.quotes_etags is False else version)

    def delete(self, paths: list[str]) -> None:
        for at in range(0, len(paths), _KEYS_PER_DELETE):
            keys = [{"Key": self._prefix + path} for path in paths[at : at + _KEYS_PER_DELETE]]
            with self._translating_errors(""):
                reply = self._client.delete_objects(Bucket=self._name, Delete={"Objects": keys, "Quiet": True})
            for refusal in reply.get("Errors", ()):
                raise BucketError(f"{self._url}: cannot delete {refusal['Key']}: {refusal['Message']}")

    def under(self, folder: str) -> dict[str, float]:
        """The paths at any depth, each with the Unix time at which it was put."""
        found = self._listed("Contents", Prefix=f"{self._prefix}{folder}/")
        return {each["Key"].removeprefix(self._prefix): each["LastModified"].timestamp() for each in found}

    def folders(self) -> list[str]:
        found = self._listed("CommonPrefixes", Prefix=self._prefix, Delimiter="/")
        return [each["Prefix"].removeprefix(self._prefix).removesuffix("/") for each in found]

    def _put(self, path: str, content: bytes, **condition: str) -> str:
        with self._translating_errors(path):
            reply = self._client.put_object(
                Bucket=self._name, Key=self._prefix + path, Body=content, ContentMD5=_md5(content), **condition
            )
        return str(reply["ETag"])

    def _listed(self, kind: str, **where: str) -> list[Any]:
        with self._translating_errors(""):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=self._name, **where)
            return [each for page in pages for each in page.get(kind, ())]

    @contextmanager
    def _translating_errors(self, path: str) -> Iterator[None]:
        place = f"{self._url}/{path}" if path else self._url
        try:
            yield
        except ClientError as error:
            code, message = (error.response["Error"].get(key, "") for key in ("Code", "Message"))
            if code == "NoSuchKey":
                raise FileNotFoundError(f"{place} does not exist") from None
            kind = ConflictError if code in ("PreconditionFailed", "ConditionalRequestConflict") else BucketError
            raise kind(f"{place}: {message} ({code})") from None
        except BotoCoreError as error:
            raise BucketError(f"{place}: {error}") from None


objects_of = cache(Objects)


@cache
def _client(endpoint: str | None, region: str | None, credentials_file: str | None, connections: int) -> Any:
    logging.getLogger("botocore").setLevel(logging.WARNING)
    session = botocore.session.Session()
    if credentials_file:
        if not Path(credentials_file).is_file():
            raise BucketError(f"credentials_file: {credentials_file} does not exist")
        session.set_config_variable("credentials_file", credentials_file)
        session.set_config_variable("profile", "default")  # A named profile wins over keys in the environment.
    config = Config(
        connect_timeout=5,
        read_timeout=30,
        retries={"mode": "standard", "total_max_attempts": 3},
        max_pool_connections=connections,
        # Older stores refuse botocore's newer checksums. All of them check Content-MD5.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    client = session.create_client("s3", endpoint_url=endpoint, region_name=region, config=config)
    client.meta.events.register("before-call.s3.DeleteObjects", _add_md5)
    return client


def _add_md5(params: dict[str, Any], **_: object) -> None:
    """MinIO from before 2025 needs it to delete, and botocore has no parameter for it."""
    params["headers"]["Content-MD5"] = _md5(params["body"])


def _md5(content: bytes) -> str:
    return b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()
