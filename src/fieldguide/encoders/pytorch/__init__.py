"""The networks that need PyTorch: those on a GPU, and those of other architectures than the defaults'."""

from fieldguide.base.errors import require_extra

for _library in ("torch", "transformers"):
    require_extra(_library, "torch")
