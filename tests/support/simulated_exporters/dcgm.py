"""dcgm-exporter's series. Profiling fields are means since the last refresh, and the rest are instants."""

from collections.abc import Iterator

import polars as pl
from polars import col

from tests.support.simulated_exporters.scraper import STOCK_REFRESH_S, Family, Scraper

PORT, MIB, RESERVED_MIB = 9400, 2**20, 600
STOCK = {
    "PROF_GR_ENGINE_ACTIVE": col("graphics_active_permille") / 1000,
    "PROF_PIPE_TENSOR_ACTIVE": col("tensor_active_permille") / 1000,
    "PROF_DRAM_ACTIVE": col("dram_active_permille") / 1000,
    "PROF_PCIE_TX_BYTES": col("pcie_tx_mib_per_s") * MIB,
    "PROF_PCIE_RX_BYTES": col("pcie_rx_mib_per_s") * MIB,
    "DEV_GPU_UTIL": col("utilisation_pct"),
    "DEV_MEM_COPY_UTIL": col("memory_utilisation_pct"),
    "DEV_FB_USED": col("memory_used_mib") - RESERVED_MIB,
    # Its decimals are never twice the same.
    "DEV_POWER_USAGE": col("power_w") + col("time") % 997 / 1000,
    "DEV_SM_CLOCK": col("sm_clock_mhz"),
    "DEV_MEM_CLOCK": col("memory_clock_mhz"),
    "DEV_GPU_TEMP": col("temperature_c"),
    "DEV_MEMORY_TEMP": col("memory_temperature_c"),
    "DEV_CORRECTABLE_REMAPPED_ROWS": col("remapped_correctable_rows"),
    "DEV_UNCORRECTABLE_REMAPPED_ROWS": col("remapped_uncorrectable_rows"),
    "DEV_ROW_REMAP_FAILURE": col("remap_failed"),
    "DEV_XID_ERRORS": col("xid"),
}
ADVISED = {
    "PROF_SM_ACTIVE": col("sm_active_permille") / 1000,
    "PROF_NVLINK_TX_BYTES": col("nvlink_tx_mib_per_s") * MIB,
    "PROF_NVLINK_RX_BYTES": col("nvlink_rx_mib_per_s") * MIB,
    "DEV_ENFORCED_POWER_LIMIT": col("power_limit_w"),
    "DEV_POWER_MGMT_LIMIT_DEF": col("default_power_limit_w"),
    "DEV_MAX_SM_CLOCK": col("max_sm_clock_mhz"),
    "DEV_CLOCKS_EVENT_REASONS": col("clock_reasons"),
    "DEV_ECC_SBE_VOL_TOTAL": col("ecc_corrected_total"),
    "DEV_ECC_DBE_VOL_TOTAL": col("ecc_uncorrected_total"),
    "DEV_PCIE_LINK_WIDTH": col("pcie_width"),
    "DEV_PCIE_LINK_GEN": col("pcie_generation"),
}


def families(scraper: Scraper) -> Iterator[Family]:
    site, frames = scraper.site, scraper.frames
    jobs = frames["gpu_holder"].select("gpu", "time", job=col("workload").str.extract(r"job_(\d+)$")).drop_nulls()
    xids = frames.get("event", pl.DataFrame(schema={"gpu": pl.String, "time": pl.Int64, "code": pl.Int64}))
    rows = (
        frames["gpu"]
        .join(jobs, ["gpu", "time"], "left", maintain_order="left")
        .join(
            xids.select("gpu", "time", xid="code").unique(["gpu", "time"]),
            ["gpu", "time"],
            "left",
            maintain_order="left",
        )
        .with_columns(col("xid").forward_fill().over("gpu").fill_null(0))
    )
    target = scraper.target(
        PORT,
        rows,
        site.scrape_s if site.is_complete else STOCK_REFRESH_S,
        UUID=col("gpu"),
        gpu=col("gpu_index"),
        Hostname=col("node"),
        modelName=pl.lit(scraper.plan.cluster.gpu_specification.name),
        **({"hpc_job": col("job")} if site.is_complete else {}),
    )
    for name, value in (STOCK | ADVISED if site.is_complete else STOCK).items():
        yield from target.family(f"DCGM_FI_{name}", value, "mean" if name.startswith("PROF") else "instant")
