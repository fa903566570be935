"""Start ONNX Runtime, with its telemetry off."""

import os
from pathlib import Path
from typing import Any


def new_session(graph: Path | bytes, threads: int) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it is read on import
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows, and in case the library was imported before
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or its threads stay busy between calls
    return onnxruntime.InferenceSession(
        graph,
        options,
        providers=["CPUExecutionProvider"],
        # The first makes a kernel that is slower than its two parts. The second keeps integer products from fusing.
        disabled_optimizers=["SkipLayerNormFusion", "ConstantFolding"],
    )
