"""The rated board power of NVIDIA's data centre GPUs, for an exporter's page that has no power limit."""

_WATTS = {
    "T4": 70,
    "V100-PCIE-16GB": 250,
    "V100-PCIE-32GB": 250,
    "V100-SXM2-16GB": 300,
    "V100-SXM2-32GB": 300,
    "A10": 150,
    "A10G": 300,
    "A30": 165,
    "A40": 300,
    "A100-PCIE-40GB": 250,
    "A100 80GB PCIe": 300,
    "A100-SXM4-40GB": 400,
    "A100-SXM4-80GB": 400,
    "L4": 72,
    "L40": 300,
    "L40S": 350,
    "H100 PCIe": 350,
    "H100 NVL": 400,
    "H100 80GB HBM3": 700,
    "H200": 700,
    "H200 NVL": 600,
    "B200": 1000,
    "GB200": 1200,
}


def watts(model: str | None) -> int | None:
    return _WATTS.get((model or "").removeprefix("NVIDIA ").removeprefix("Tesla "))
