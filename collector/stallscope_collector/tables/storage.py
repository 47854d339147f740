"""The tables of block devices and NVMe drives."""

from stallscope_collector.schema import Row, increase, interval, label, measure, total


class Disk(Row, table="disk"):
    """Each block device that has been used, every second, without partitions."""

    device: str | None = label("Name.")
    interval_ms: int | None = interval()
    stacked: int | None = measure(
        "1 for md and device-mapper devices. Leave them out of sums.", most=1, kind="identity"
    )
    reads: int | None = increase("Reads completed.")
    writes: int | None = increase("Writes completed.")
    read_kib: int | None = increase("Read.")
    written_kib: int | None = increase("Written.")
    read_ms: int | None = increase("Time that those reads took. Divide by `reads` for latency.")
    write_ms: int | None = increase("Time that those writes took. Divide by `writes` for latency.")
    busy_ms: int | None = increase("Time with any request in flight.")
    queue_ms: int | None = increase("Time of all requests together. Divide by `interval_ms` for queue depth.")
    in_flight: int | None = measure("Requests in flight at the instant of reading.", most=10**7)


class Nvme(Row, table="nvme"):
    """Each local NVMe drive's health, every minute."""

    device: str | None = label("Its controller, such as `nvme0`.")
    interval_ms: int | None = interval()
    temperature_c: int | None = measure("Composite temperature.", least=-40, most=200)
    warning_temperature_c: int | None = measure("The temperature at which it counts as too hot.", least=1, most=200)
    critical_warning: int | None = measure(
        "0 if healthy. Bits: 1 few spares, 2 temperature, 4 unreliable, 8 read-only, 16 backup failed.",
        most=255,
        kind="mask",
    )
    spare_pct: int | None = measure("Spare capacity left.", most=100)
    wear_pct: int | None = measure("Rated life used, which may pass 100.", most=255)
    throttled_s: int | None = increase("Time for which it slowed itself to cool down.")
    media_errors: int | None = increase("Data errors that it could not correct.")
    media_errors_total: int | None = total("The same over its life.")


ROWS = (Disk, Nvme)
