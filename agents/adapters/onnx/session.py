"""A graph's session in onnxruntime.

As a program, it loads the graph on its standard input under the system's limits, which alone can
stop a load that takes too long or too much. To start quickly, it imports nothing of ours.
"""

import contextlib
import os
import sys
from typing import Any

TENSOR_BYTES = 128 * 2**20  # beside the weights
LOAD_BYTES, LOAD_SECONDS = 512 * 2**20, 5


def new_session(content: bytes) -> Any:
    # Official builds report their use to Microsoft, unless this is set before they start.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime as ort

    # Only a registered arena can have a limit. A session keeps the one that it was made with.
    ort.create_and_register_allocator(
        ort.OrtMemoryInfo(
            "Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT
        ),
        ort.OrtArenaCfg({"max_mem": TENSOR_BYTES + 4 * len(content)}),
    )
    options = ort.SessionOptions()
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.intra_op_num_threads = 1  # callers share games among threads, and a pool cannot fork
    options.log_severity_level = 4  # an error is raised, and need not be printed too
    return ort.InferenceSession(
        content,
        options,
        providers=["CPUExecutionProvider"],
        enable_fallback=False,
        disabled_optimizers={"ConstantFolding"},  # which computes outside the arena
    )


if __name__ == "__main__":
    graph = sys.stdin.buffer.read()
    if sys.platform != "win32":
        import resource

        limits = {
            resource.RLIMIT_DATA: LOAD_BYTES + 8 * len(graph),
            resource.RLIMIT_CPU: LOAD_SECONDS,
            resource.RLIMIT_CORE: 0,
        }
        for kind, limit in limits.items():
            with contextlib.suppress(ValueError):  # the user's own limit is lower
                resource.setrlimit(kind, (limit, limit))
    try:
        new_session(graph)
    except Exception as error:
        sys.exit(str(error))
