---
stallscope_correlator_host: "{{ groups.stallscope_correlator | first }}"
stallscope_is_correlator: "{{ inventory_hostname == stallscope_correlator_host }}"
stallscope_is_agent: "{{ 'stallscope_agents' in group_names }}"
# The two bundles share files, so a host that has the correlator's keeps it.
stallscope_bundle: >-
  stallscope-{{ 'correlator' if stallscope_is_correlator or stallscope_program.stat.exists else 'agent' }}
stallscope_archive: "{{ stallscope_bundles }}/{{ stallscope_bundle }}.tar"
stallscope_config_file: /etc/stallscope/stallscope.toml
stallscope_header: "# Written by the Ansible role stallscope, which replaces it. Set stallscope_agent_settings there."
