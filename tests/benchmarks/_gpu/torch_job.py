"""The benchmark's job: the model on the first GPU that PyTorch sees."""

from tests.benchmarks._gpu import job

GIB = 2**30
SMALL = {"width": 1024, "layers": 8, "batch": 8, "context": 512}
LARGE = SMALL | {"width": 2048, "batch": 32}


def main():
    try:
        import torch
    except ImportError:
        job.refuse("PyTorch is not installed")
    from tests.benchmarks._gpu import model

    if not (torch.version.cuda and torch.cuda.is_available()):
        job.refuse(f"PyTorch {torch.__version__} sees no NVIDIA GPU")
    card = torch.cuda.get_device_properties(0)
    if not hasattr(card, "uuid") or "MIG" in card.name:
        job.refuse("it needs PyTorch 2.5 or later, and a whole GPU in place of a MIG instance")
    size = LARGE if torch.cuda.mem_get_info(0)[0] > 36 * GIB else SMALL
    dtype = torch.bfloat16 if card.major >= 8 else torch.float16
    description = {"gpu": f"GPU-{card.uuid}", "model": card.name, "torch": torch.__version__}
    job.serve(description | size, model.steps("cuda", dtype, **size))


if __name__ == "__main__":
    main()
