FROM python:3.15-slim

RUN useradd --create-home --uid 10001 stumpwork \
    && install -d -m 700 -o stumpwork /data

COPY pyproject.toml constraints.txt README.md /src/
COPY app /src/app
COPY alembic /src/alembic
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[dask]"

USER stumpwork
WORKDIR /home/stumpwork
# The cache stays writable: on another kind of processor, numba compiles again.
ENV NUMBA_CACHE_DIR=/home/stumpwork/kernels STUMPWORK_DATA_DIR=/data STUMPWORK_HOST=0.0.0.0
RUN stumpwork compile

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=15s \
    CMD ["python", "-c", "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:%s/health' % os.environ.get('STUMPWORK_PORT', 8000))"]
CMD ["stumpwork", "serve"]
