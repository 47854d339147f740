# From the root of a checkout: docker build -f deploy/images/correlator.Dockerfile -t stallscope .
ARG BASE=python:3.11-slim-bookworm

FROM $BASE AS build
RUN pip install -q uv==0.13.15
ENV UV_COMPILE_BYTECODE=1
WORKDIR /source
COPY requirements-extras.txt .
RUN uv venv -q --python python3 /opt/stallscope
RUN uv pip install -q --python /opt/stallscope --require-hashes -r requirements-extras.txt
COPY pyproject.toml README.md ./
COPY alerts alerts
COPY collector collector
COPY correlator correlator
COPY dashboards dashboards
COPY deploy deploy
RUN uv pip install -q --python /opt/stallscope --no-deps .

FROM $BASE
COPY --from=build /opt/stallscope /opt/stallscope
RUN useradd --uid 9750 --user-group --create-home --home-dir /var/lib/stallscope stallscope
ENV PATH=/opt/stallscope/bin:$PATH
USER 9750:9750
EXPOSE 9750 9752
ENTRYPOINT ["stallscope"]
CMD ["serve", "--data", "/var/lib/stallscope/data"]
