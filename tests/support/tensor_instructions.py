"""The experimental tensor steps, for tests/validate/test_tensor_instructions.py."""

# A GPU that has the instruction, and each format's rate there against dense FP16's.
INSTRUCTIONS = {
    "sm.mma_m8n8k4": ("7.5", {"mma.fp16_m8n8k4": 1}),
    "sm.mma_fp64": ("8.0", {"mma.fp64": 1 / 16}),
    "sm.mma_sparse": ("8.9", {"mma.sparse_fp16": 2}),
    "sm.mma_scaled": ("12.0", {"mma.mxfp8": 2, "mma.mxfp4": 4, "mma.nvfp4": 4}),
    "sm.wgmma": ("9.0", {"wgmma.bf16": 1, "wgmma.tf32": 1 / 2, "wgmma.int8": 2}),
    "sm.tcgen05": (
        "10.0",
        {
            "tcgen05.fp16": 1,
            "tcgen05.bf16": 1,
            "tcgen05.tf32": 1 / 2,
            "tcgen05.int8": 2,
            "tcgen05.fp8": 2,
            "tcgen05.nvfp4": 4,
        },
    ),
}
TENSOR_CHECKS = list(INSTRUCTIONS)
TENSOR_BENCHMARKS = [name for _, rates in INSTRUCTIONS.values() for name in rates]
