"""Groups stalls, risks and silences into incidents, and decides who is told. See docs/alerts.md.

`step` is the whole decision. `live` takes one after each cycle, and `history` takes the same over stored results.
"""

from msgspec.structs import replace

from stallscope_correlator.common.settings.alerts import AlertSettings
from stallscope_correlator.incidents import state
from stallscope_correlator.incidents.replay import IncidentReplay
from stallscope_correlator.store.writer import Store


def update(store: Store, until: int, settings: AlertSettings | None = None, since: int | None = None) -> None:
    """Store the incidents of results that no correlator followed, such as a replay's. Nothing of them is ever sent.

    It goes on from the last call. Give `since` for results that were added before where that ended.
    """
    before = state.read(store.snapshot())
    goes_on = until > before.until
    if not goes_on and since is None:
        return
    history = IncidentReplay(settings or AlertSettings(), before.cases if goes_on else ())
    history.run(store.snapshot(), before.until if since is None else since, until)
    with store.change() as change:
        cases = [*before.unpublished, *history.last_known.values()]
        state.publish(change, cases, before.unsent + history.notifications)
    if goes_on:
        state.write(store.folder, replace(before, until=until, cases=history.cases, unpublished=[], unsent=[]))
