"""Libraries that extensions often need, and that are neither torch's nor their own."""

from __future__ import annotations

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple


class Supplier(Enum):
    """Where a library comes from."""

    # torch installs it, in the version that it was built with.
    TORCH_BUILD = auto()
    # The machine has it, or the user must install it.
    MACHINE = auto()
    # The same, but packages use it for one feature, and work without it.
    OPTIONAL = auto()


class OutsideLibrary(NamedTuple):
    """A family of libraries. `file_name` and `symbol` match the start of their names and of their exports."""

    title: str
    supplier: Supplier
    file_name: str
    symbol: str

    def may_export(self, symbol: str) -> bool:
        return re.match(self.symbol, symbol) is not None


CUDA_TOOLKIT = OutsideLibrary(
    "CUDA",
    Supplier.TORCH_BUILD,
    r"cu(dart|blas(lt)?|dnn\w*|fft|file|pti|rand|solver|sparse(lt)?)|nv(rtc|jitlink|jpeg|toolsext)|npp[a-z]+|nccl",
    r"(__)?cu(da|blas|dnn|fft|File|pti|rand|solver|sparse)|(__)?nv(rtc|Jit|jpeg|tx)|npp|p?nccl",
)
NVIDIA_DRIVER = OutsideLibrary("the NVIDIA driver", Supplier.MACHINE, r"(nv)?cuda|nvidia-ml|nvml", r"cu[A-Z]|nvml")

_FAMILIES = (
    CUDA_TOOLKIT,
    NVIDIA_DRIVER,
    OutsideLibrary("ROCm", Supplier.TORCH_BUILD, r"amdhip|hip[a-z]+|roc[a-z]+|rccl", r"(__)?hip|roc|nccl"),
    OutsideLibrary("OpenMP", Supplier.TORCH_BUILD, r"gomp", r"(GOMP|GOACC|omp)_"),
    OutsideLibrary("OpenMP", Supplier.TORCH_BUILD, r"i?omp(5(md)?)?", r"(GOMP|omp|kmp|__kmpc)_"),
    OutsideLibrary(
        "MKL", Supplier.TORCH_BUILD, r"mkl_[a-z_]+(lp64)?", r"(?i:mkl_|cblas_|lapacke_|dfti)|[cdsz]\w{3,6}_\Z"
    ),
    OutsideLibrary("libsndfile", Supplier.MACHINE, r"sndfile", r"sf_"),
    OutsideLibrary("MPI", Supplier.MACHINE, r"(ms)?mpi(cxx|_cxx)?", r"P?MPI_|ompi_"),
    OutsideLibrary("libnuma", Supplier.MACHINE, r"numa", r"numa_|[gs]et_mempolicy|mbind"),
    OutsideLibrary("InfiniBand", Supplier.MACHINE, r"ibverbs|mlx5|rdmacm", r"_?ibv_|mlx5|rdma_"),
    OutsideLibrary(
        "FFmpeg", Supplier.OPTIONAL, r"av(util|codec|format|device|filter)|sw(scale|resample)", r"av[a-z]*_|sw[rs]_"
    ),
    OutsideLibrary("SoX", Supplier.OPTIONAL, r"sox", r"(sox|lsx)_"),
    OutsideLibrary("libheif", Supplier.OPTIONAL, r"heif", r"heif_"),
    OutsideLibrary("NVIDIA's video decoder", Supplier.OPTIONAL, r"nvcuvid", r"cuvid"),
)

# The libraries whose own version is that of CUDA. Windows has `cudart64_12.dll`, and `cudart64_110.dll` for 11.0.
_CUDA_MAJOR = r"(?:lib)?(?:cudart|cublas(?:lt)?|nvrtc|nvjitlink|nvjpeg|cupti|npp[a-z]+)(?:\.so\.|64_)(9|[1-8][0-9])"


@lru_cache(maxsize=4096)
def outside_library(file_name: str) -> OutsideLibrary | None:
    """The family of `libavutil.so.58`, `libavutil.58.dylib` or `avutil-58.dll`."""
    name = file_name.lower()
    return next((family for family in _FAMILIES if re.match(rf"(lib)?({family.file_name})(64)?[-._]", name)), None)


def cuda_major_of_library(file_name: str) -> str | None:
    """`12` for `libcudart.so.12`."""
    found = re.match(_CUDA_MAJOR, file_name.lower())
    return found[1] if found else None


def cuda_major_of_build(accelerator: str | None) -> str | None:
    """`13` for `CUDA 13.0`."""
    found = re.match(r"CUDA ([0-9]+)", accelerator or "")
    return found[1] if found else None
