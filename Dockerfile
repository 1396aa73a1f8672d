# An image that fits and serves. compose.yaml runs two replicas of it on one PostgreSQL.
FROM python:3.13-slim

WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir --constraint constraints.txt ".[postgres]" \
    && install --directory --mode 1777 /var/cache/matinee

# Compiled kernels go here. Mount a volume, or every start compiles them again.
ENV NUMBA_CACHE_DIR=/var/cache/matinee
USER 65534:65534
WORKDIR /models
EXPOSE 8000
HEALTHCHECK --start-period=3m \
    CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://localhost:8000/healthz', timeout=5)"]
ENTRYPOINT ["matinee"]
CMD ["serve", "movies.matinee", "--host", "0.0.0.0"]
