"""Groups stalls, risks and silent nodes into incidents, and decides who is notified. See docs/alerts.md.

`step` makes every decision. `live` calls it after each cycle of a running correlator, and `replay` over stored results.
"""

from msgspec.structs import replace

from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents import state
from stallscope_correlator.incidents.replay import IncidentReplay
from stallscope_correlator.store.writer import Store


def update(store: Store, until: int, settings: AlertSettings | None = None, since: int | None = None) -> None:
    """Store the incidents for results that were made without a running correlator. No alert is sent for them.

    It continues where the last call ended. Give `since` if results were added before that time.
    """
    before = state.read(store.snapshot())
    goes_on = until > before.until
    if not goes_on and since is None:
        return
    history = IncidentReplay(settings or AlertSettings(), before.incidents if goes_on else ())
    history.run(store.snapshot(), before.until if since is None else since, until)
    with store.change() as change:
        incidents = [*before.unpublished, *history.last_known.values()]
        state.publish(change, incidents, before.unsent + history.notifications)
    if goes_on:
        state.write(store.folder, replace(before, until=until, incidents=history.incidents, unpublished=[], unsent=[]))
