# Run this again with: bisect-xla run config.yaml --fresh
good: last-week
bad: latest

reproducer:
  command: python repro.py
  device: none
  timeout: 30s

repos:
  pytorch:
    name: tinytorch
    url: tinytorch
    build: sh build.sh
  xla:
    name: tinyxla
    url: tinyxla
    build: sh build.sh
    check: python -c "import tinyxla"

runtime: {"engine": "docker", "image": "bisect-xla-test:bookworm"}
