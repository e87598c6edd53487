"""Whose libraries and frameworks gpuproof examines, by where its executable lies."""

import shutil

import pytest

from running import run_command


def add_cublas(made, prefix):
    """As a wheel would. It is a copy, so that its path tells where it was found."""
    folder = prefix / "lib/python3.9/site-packages/nvidia/cublas/lib"
    folder.mkdir(parents=True)
    return shutil.copy(made.folder / "toolkit/libcublas.so.13", folder)


@pytest.fixture
def made(machine, tmp_path):
    """Its executable lies in a venv, `made.own`, other than its active one."""
    made = machine()
    made.own = tmp_path / "own"
    made.metadata = made.own / "lib/python3.9/site-packages/gpuproof-0.1.0.dist-info"
    made.metadata.mkdir(parents=True)
    (made.own / "pyvenv.cfg").write_text("version = 3.9.0\n")
    (made.own / "bin").mkdir()
    (made.own / "bin/python").touch()
    made.executable = shutil.copy(made.executable, made.own / "bin")
    return made


def examine(made, *flags, active=False):
    """The Python environment's prefix, how it was chosen, and the path of the cuBLAS proved."""
    environment = made.environment()
    if not active:
        del environment["VIRTUAL_ENV"]
    command = made.command(["verify", "--json", "--only=cublas.gemm", *flags])
    run = run_command(command, env=environment)
    assert run.check("cublas.gemm")["status"] == "pass"
    python = run.record["facts"]["python"]
    return python["prefix"], python["chosen_by"], run.record["stack"]["libraries"]["cublas"]["path"]


def test_with_none_active_it_examines_its_own_environment(made):
    cublas = add_cublas(made, made.own)
    assert examine(made) == (str(made.own), "installation", cublas)


def test_the_active_environment_comes_first(made):
    add_cublas(made, made.own)
    cublas = add_cublas(made, made.folder / "venv")
    assert examine(made, active=True) == (str(made.folder / "venv"), "VIRTUAL_ENV", cublas)


def test_the_flag_comes_before_both(made):
    add_cublas(made, made.folder / "venv")
    cublas = add_cublas(made, made.own)
    assert examine(made, f"--env={made.own}", active=True) == (str(made.own), "--env", cublas)


def test_an_environment_without_cuda_libraries_leaves_them_to_the_loader(made):
    assert examine(made)[2] == str((made.folder / "toolkit/libcublas.so.13").resolve())


def test_a_user_install_has_libraries_but_no_interpreter(made):
    (made.own / "pyvenv.cfg").unlink()
    (made.own / "bin/python").unlink()
    cublas = add_cublas(made, made.own)
    assert examine(made)[1:] == ("PATH", cublas)


def test_a_copy_that_pip_did_not_install_belongs_to_no_environment(made):
    made.metadata.rmdir()
    cublas = add_cublas(made, made.own)
    _, chosen_by, path = examine(made)
    assert chosen_by == "PATH" and path != cublas


def test_a_cufft_alone_does_not_take_the_choice_from_the_loader(made):
    folder = made.own / "lib/python3.9/site-packages/nvidia/cufft/lib"
    folder.mkdir(parents=True)
    shutil.copy(made.folder / "toolkit/libcufft.so.12", folder)
    assert examine(made)[2] == str((made.folder / "toolkit/libcublas.so.13").resolve())
