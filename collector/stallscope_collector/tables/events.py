"""The table of events from kernel and BMC logs."""

from stallscope_collector.schema import Row, label, measure


class Event(Row, table="event"):
    """Something that happened once, from the kernel's log or a BMC's. A storm is one event with a count."""

    source: str | None = label("The source that saw it.")
    event_id: str | None = label("Its place in that source's log, which is unique on the node.")
    bookmark: str | None = label("Where that source resumes after a restart.")
    age_ms: int | None = measure("How long before `time` it began. Old events are found when an agent first starts.")
    kind: str | None = label("What it is, such as `xid` or `oom_kill`.")
    code: int | None = measure("The vendor's number for it, such as the Xid.")
    severity: str | None = label("`info`, `warning` or `critical`.")
    layer: str | None = label("Whose fault: `hardware`, `network`, `storage`, `memory`, `facility` or `application`.")
    device: str | None = label("The PCI address, interface, drive, server or target that it concerns.")
    gpu: str | None = label("The UUID of that GPU, if it is one.")
    pid: int | None = measure("The process named, which may be a bystander.", most=2**22)
    cgroup: str | None = label("The cgroup named.")
    count: int | None = measure("How many messages it stands for.", least=1)
    meaning: str | None = label("What it means.")
    action: str | None = label("What to do first.")
    message: str | None = label("Its most serious message, as logged.")


ROWS = (Event,)
