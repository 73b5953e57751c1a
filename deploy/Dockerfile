# From the project's folder: docker build -f deploy/Dockerfile -t stackdist .
FROM python:3.12-slim

# LightGBM needs OpenMP.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md /src/
COPY stackdist /src/stackdist
RUN pip install --no-cache-dir /src && useradd --create-home --uid 1000 stackdist \
    && install -d -o stackdist -m 700 /keys
USER stackdist
WORKDIR /home/stackdist
ENTRYPOINT ["stackdist"]
