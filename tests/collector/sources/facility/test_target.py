import asyncio
import os

import pytest

from tests.support.commands import free_port
from tests.support.redfish import Polled, entry


@pytest.mark.parametrize("protocol", ["redfish", "ipmi"])
async def test_a_file_of_credentials_that_hangs_does_not_stop_the_agent(tmp_path, protocol):
    os.mkfifo(login := tmp_path / "login.toml")
    polled, loop = Polled(tmp_path, entry("bmc", f"127.0.0.1:{free_port()}", protocol, "")), asyncio.get_running_loop()

    def answer_once_the_loop_has_turned():
        with login.open("w") as file:  # This returns when the poller has opened it too.
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(timeout=60)
            file.write("no login")

    await asyncio.gather(asyncio.to_thread(answer_once_the_loop_has_turned), polled.poll())
    assert "must be TOML" in polled.health.detail
