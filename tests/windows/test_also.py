"""--also, with Windows' quotes and job objects."""

CMD = "C:/windows/system32/cmd.exe"


def test_commands_are_checks_and_one_that_hangs_is_ended(machine):
    made = machine()
    (made.home / "my results.json").write_text('{"benchmarks": [{"name": "a", "real_time": 2000}]}')
    run = made.run(
        *("verify", "--json", "--only", "also", "--timeout", "5"),
        *("--also", f'own: {CMD} /c type "my results.json"'),
        *("--also", f"bad: {CMD} /c echo %CUDA_VISIBLE_DEVICES% & exit 7"),
        *("--also", f"slow: {made.HOST_DRIVE}{made.executable} devices --watch 1"),
    )
    assert run.metrics()["also.own.a"]["value"] == 2
    assert run.unpassed() == {"also.bad": "fail", "also.slow": "fail"}
    assert run.check("also.bad")["exit_status"] == 7
    assert run.check("also.bad")["detail"].endswith(run.devices[0]["uuid"])
    assert "could not be killed" not in run.check("also.slow")["detail"]
