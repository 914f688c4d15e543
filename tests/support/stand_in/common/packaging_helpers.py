"""What setuptools would do, for an image that has nothing but Python and a compiler."""

import os
import pathlib
import platform
import subprocess
import sys
import zipfile


def head(folder):
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True).strip()


def compile_library(target, *arguments):
    pathlib.Path(target).parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-o", target, *arguments], check=True)


def write_wheel(name, files, requires=()):
    assert sys.argv[1:] == ["bdist_wheel"]
    tag = "cp{0}{1}-cp{0}{1}-linux_{2}".format(*sys.version_info[:2], platform.machine())
    info = f"{name}-2.8.0.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 2.8.0\n"
    metadata += "".join(f"Requires-Dist: {line}\n" for line in requires)
    os.makedirs("dist", exist_ok=True)
    with zipfile.ZipFile(f"dist/{name}-2.8.0-{tag}.whl", "w") as wheel:
        for file in sorted([*pathlib.Path(name).rglob("*.py"), *pathlib.Path("torchgen").rglob("*.py")]):
            wheel.write(file)
        for file in sorted(pathlib.Path("torchax/torchax").rglob("*.py")):
            wheel.write(file, file.relative_to("torchax"))
        records = {f"{info}/METADATA": metadata, f"{info}/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n"}
        for path, contents in {**files, **records}.items():
            wheel.writestr(path, contents)
