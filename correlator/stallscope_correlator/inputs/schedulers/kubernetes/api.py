"""Requests to the API server. lightkube supplies the kubeconfig, TLS and credentials that renew themselves.

Its own list and watch are not used: they decode whole objects, and wait for ever on a connection that has died.
"""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from stallscope_correlator.common.settings.kubernetes import KubernetesSettings
from stallscope_correlator.inputs.schedulers import SchedulerError

if TYPE_CHECKING:
    from httpx2 import AsyncClient, Response

TIMEOUT_S = 30
FIXES = {
    401: "it refuses the credentials: renew the token or certificate",
    403: "it forbids reading {resource}: allow `list` and `watch` on them, with the ClusterRole in docs/schedulers.md",
}


class ApiRefusedError(SchedulerError):
    def __init__(self, server: str, path: str, status: int) -> None:
        cause = FIXES.get(status, "it answers {status} when asked for {resource}")
        super().__init__(f"{server}: {cause.format(resource=path.rpartition('/')[2], status=status)}")
        self.status = status


class Api:
    def __init__(self, client: "AsyncClient") -> None:
        self._client = client
        self.server = client.base_url.netloc.decode()

    @asynccontextmanager
    async def get(self, path: str, query: dict[str, str], lasts_s: int = 0) -> AsyncIterator["Response"]:
        async with self._client.stream("GET", path, params=query, timeout=lasts_s + TIMEOUT_S) as response:
            if not response.is_success:
                raise ApiRefusedError(self.server, path, response.status_code)
            yield response


@asynccontextmanager
async def connected(settings: KubernetesSettings) -> AsyncIterator[Api]:
    """Reads the kubeconfig anew, so that a replaced certificate is picked up."""
    from httpx2 import HTTPError, LocalProtocolError
    from lightkube import ConfigError

    logging.getLogger("httpx2").setLevel(logging.WARNING)  # It would log every request.
    async with _client(settings) as client:
        api = Api(client)
        try:
            yield api
        except LocalProtocolError:  # Its message quotes the token.
            raise SchedulerError(f"the token for {api.server} is empty or has a line break") from None
        except HTTPError as error:
            raise SchedulerError(f"{api.server} does not answer: {str(error) or type(error).__name__}") from None
        except (ConfigError, OSError) as error:
            raise SchedulerError(f"no credentials for {api.server}: {error}") from None


def _client(settings: KubernetesSettings) -> "AsyncClient":
    from lightkube import ConfigError, KubeConfig
    from lightkube.config.client_adapter import AsyncClient, ConnectionParams
    from yaml import YAMLError

    path = settings.kubeconfig
    place = path or "no `kubeconfig` is set, and the pod's service account cannot be used"
    try:
        config = (KubeConfig.from_file(path) if path else KubeConfig.from_service_account()).get(settings.context)
        if not config or not config.user:
            raise ConfigError("the context names no user")
        if config.user.token_file:
            config.user.token_file = str(config.abs_file(config.user.token_file))
        if config.user.exec:
            # lightkube refuses `v1` by name, though a plugin's answer is the same in both.
            config.user.exec.apiVersion = "client.authentication.k8s.io/v1beta1"
        return AsyncClient(config, ConnectionParams())
    except (ConfigError, OSError) as error:
        raise SchedulerError(f"{place}: {error}") from None
    except KeyError as error:
        raise SchedulerError(f"{place}: {error} is missing") from None
    except (YAMLError, ValueError, TypeError, AttributeError):
        # The parser's own message quotes the file, which holds secrets.
        raise SchedulerError(f"{place}: not a kubeconfig; check it with `kubectl config view`") from None
