"""The small libraries that `fixtures/platforms/make.py` built, and wheels made of them."""

import io
import zipfile

from schemachk import ModelCompatibilityInfo, RuntimeCompatibilityInfo, is_compatible
from schemachk.containers.shared_library import read_shared_library
from tests.support import FIXTURES

MACOS, WINDOWS, GPUS = (FIXTURES / "platforms" / name for name in ("macos", "windows", "gpus"))

SHIM, NEWER_SHIM = "aoti_torch_get_dim", "torch_library_impl"
APPLE_MUL, APPLE_C10 = "_ZN2at4_ops10mul_Scalar4callERKNS_6TensorERKN3c106ScalarE", "_ZN3c108GradMode10is_enabledEv"
MSVC_MUL = "?call@mul_Scalar@_ops@at@@SA?AVTensor@3@AEBV43@AEBVScalar@c10@@@Z"
MSVC_C10 = "?is_enabled@GradMode@c10@@SA_NXZ"


def read(content, processor=None):
    return read_shared_library(io.BytesIO(content if isinstance(content, bytes) else content.read_bytes()), processor)


def wheel(members):
    """`members` maps each name to text, bytes or a file."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else content.read_bytes())
    return buffer.getvalue()


def package_wheel(*libraries, requires="torch"):
    metadata = f"Metadata-Version: 2.1\nName: demo\nVersion: 1.0\nRequires-Dist: {requires}\n"
    members = {"demo-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\n", "demo-1.0.dist-info/METADATA": metadata}
    return wheel(members | {f"demo/{path.name}": path for path in libraries})


def torch_files(folder, version="2.9.1", cuda=None):
    """The members of a torch wheel whose libraries are the stand-ins in `folder`."""
    libraries = [path for path in folder.iterdir() if path.suffix in (".dll", ".dylib")]
    text = f"from typing import Optional\n\n__version__ = {version!r}\ncuda: Optional[str] = {cuda!r}\nhip = None\n"
    return {"torch/version.py": text, **{f"torch/lib/{path.name}": path.read_bytes() for path in libraries}}


def on_gpu(model, gpu, runtime="torch@2.13"):
    info = model if isinstance(model, ModelCompatibilityInfo) else ModelCompatibilityInfo.get(model)
    return is_compatible(RuntimeCompatibilityInfo.get(runtime), info, gpus=[gpu])


def checked(cli, *words):
    """The exit status, the verdict and the findings of `check` with one model and one runtime."""
    result = cli("check", *words, "--format", "json")
    (only,) = result.json["results"]
    return result.status, only["verdict"], [f"{each['rule']}: {each['message']}" for each in only["findings"]]
