# From the root of a checkout: docker build -f deploy/images/agent.Dockerfile -t stallscope-agent .
ARG BASE=python:3.11-slim-bookworm

FROM $BASE AS build
RUN pip install -q uv==0.13.15
ENV UV_COMPILE_BYTECODE=1
WORKDIR /source
COPY collector/requirements.txt .
RUN uv venv -q --python python3 /opt/stallscope
RUN uv pip install -q --python /opt/stallscope --require-hashes -r requirements.txt
COPY collector .
RUN uv pip install -q --python /opt/stallscope --no-deps .

FROM $BASE
COPY --from=build /opt/stallscope /opt/stallscope
# NVIDIA's container runtime then adds NVML and the devices. No GPU is taken from the scheduler.
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=utility
ENV PATH=/opt/stallscope/bin:$PATH
# It stays root, because a container gives capabilities to no other user.
ENTRYPOINT ["stallscope-agent"]
CMD ["run", "--spool", "/var/lib/stallscope-agent"]
