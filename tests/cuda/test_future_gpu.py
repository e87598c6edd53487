def test_a_gpu_newer_than_any_known_passes_by_jit(verify):
    run = verify(scenario="future-gpu")
    assert (run.code, run.findings) == (0, [])
    assert run.unpassed() == dict.fromkeys(["kernel.native", "sm.bulk_copy"], "build-limit")
    assert run.devices[0]["image"]["kind"] == "ptx"
