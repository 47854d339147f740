apiVersion: v2
name: stallscope
description: Books every lost GPU-second to its cause.
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
