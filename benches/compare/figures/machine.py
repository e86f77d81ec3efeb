"""What a run was made on."""

import contextlib
import io
import os
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

import threadpoolctl

import gramian as gr
from compare.matrices import general
from compare.timing import Side, race

PEERS = "numpy scipy scikit-learn scikit-learn-intelex statsmodels pyfixest stepmix"
ORDER = 2048


def processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return model[1] if model else platform.machine()


def versions() -> dict[str, str]:
    found = {"Python": platform.python_version()}
    for package in PEERS.split():
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        command = ["Rscript", "-e", 'cat(format(packageVersion("mclust")))']
        found["mclust"] = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    return found


def dgemm_gflops() -> int:
    a, b = general(2, ORDER, ORDER)
    return round(2 * ORDER**3 / race([Side("", lambda: a @ b)], 8, 0)[0].seconds / 1e9)


def describe() -> dict:
    with contextlib.redirect_stdout(io.StringIO()) as config:
        gr.show_config()
    blas = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
    return {
        "processor": processor(),
        "cores": os.cpu_count(),
        "gramian": config.getvalue().splitlines(),
        "versions": versions(),
        "blas_kernels": sorted({each.get("architecture") or each["internal_api"] for each in blas}),
        "dgemm_gflops": dgemm_gflops(),
    }
