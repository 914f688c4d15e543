if grep -qs scikit_build_core pyproject.toml; then
  python -m pip wheel --verbose --no-build-isolation --no-deps --wheel-dir dist .
else
  python setup.py bdist_wheel
fi
mv dist/torch-*.whl "$BISECT_OUT"
