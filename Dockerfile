# bisect-xla itself. docs/guide/install.md shows how to let it drive the host's Docker engine.
ARG BASE=python:3.11-slim
FROM ${BASE}

# The compiler builds the crash handler and the demo.
RUN apt-get update \
    && apt-get install -y --no-install-recommends git g++ \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /src/
COPY bisect_xla /src/bisect_xla
RUN python3 -m venv /opt/bisect-xla \
    && /opt/bisect-xla/bin/pip install --no-cache-dir /src \
    && ln -s /opt/bisect-xla/bin/bisect-xla /usr/local/bin/

ENTRYPOINT ["bisect-xla"]
CMD ["--help"]
