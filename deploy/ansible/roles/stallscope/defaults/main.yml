---
# docs/install-slurm.md describes these.

# The folder on this machine that holds what deploy/bundle/make.sh made.
stallscope_bundles: "{{ role_path }}/../../../../dist"
# On each host, the Python that stallscope runs on: 3.11 or later, with its venv module.
stallscope_python: python3

# The name by which nodes and people reach the correlator, and more names for its certificate.
stallscope_server: "{{ groups.stallscope_correlator | first }}"
stallscope_other_server_names: []
stallscope_url: "https://{{ stallscope_server }}:9750"

# These two are used only for the correlator's first configuration, which is then yours to edit on its host.
stallscope_slurm_cluster: ""
stallscope_alertmanager_url: ""
# Or a template on this machine, which replaces that configuration in every run.
stallscope_correlator_config: ""

# A node's name in the scheduler. Its token is made for this name.
stallscope_node: "{{ inventory_hostname }}"
# TOML that follows the role's own keys under [agent] on each node.
stallscope_agent_settings: ""
