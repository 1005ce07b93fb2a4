"""bfloat16, which halves a training step's time on hardware that has it natively."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    """Emulating it would be slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    is_on = wanted and has_bfloat16(device)
    return torch.autocast(device.type if is_on else "cpu", torch.bfloat16, enabled=is_on)
