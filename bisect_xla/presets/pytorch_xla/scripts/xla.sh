# Bazel takes the parent folder for a built pytorch. All that it reads there is also in the install, so pytorch's own
# build folder need not be kept. Copies, since nothing may write to the cache.
mkdir -p ../build/lib ../dist ../torch
cp -R "$BISECT_PYTORCH/torch/include" ../torch/
for library in c10 torch torch_cpu torch_python; do
  cp "$BISECT_PYTORCH/torch/lib/lib$library.so" ../build/lib/
done

# Since May 2024, the code generator takes torchgen from a wheel in ../dist.
python - <<'END'
import os, pathlib, re, zipfile

install = pathlib.Path(os.environ["BISECT_PYTORCH"])
for info in install.glob("torch-*.dist-info"):
    tag = re.search(r"^Tag: (\S+)", (info / "WHEEL").read_text(), re.M)[1]
    with zipfile.ZipFile(f"../dist/{info.stem}-{tag}.whl", "w") as wheel:
        for file in sorted(install.rglob("*")):
            if file.is_file():  # with no dates, so that Bazel sees the same wheel again
                wheel.writestr(zipfile.ZipInfo(str(file.relative_to(install))), file.read_bytes())
END

python setup.py bdist_wheel
mv dist/torch_xla-*.whl "$BISECT_OUT"
