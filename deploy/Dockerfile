# From the repository's root: docker build -f deploy/Dockerfile -t emdex:0.1.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/emdex && /opt/emdex/bin/pip install --no-cache-dir -c constraints.txt ".[geo]"
# Compiled kernels are kept beside the code, where a read-only container can load them.
RUN ["/opt/emdex/bin/python", "-c", "from emdex.search.warming import load_kernels; load_kernels()"]

FROM python:3.11-slim
RUN useradd --uid 10001 --no-log-init --no-create-home --home-dir /nonexistent emdex \
    && install -d -o emdex /data
COPY --from=build /opt/emdex /opt/emdex
ENV PATH=/opt/emdex/bin:$PATH EMDEX_DATA=/data EMDEX_CACHE_FOLDER=/tmp/emdex-cache
USER 10001
EXPOSE 8000
ENTRYPOINT ["emdex"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
