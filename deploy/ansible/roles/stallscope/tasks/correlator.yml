---
# Writes the correlator's first configuration and credentials, and keeps its certificate valid.
- name: Put the command on the PATH
  ansible.builtin.file:
    src: /opt/stallscope/bin/stallscope
    dest: /usr/bin/stallscope
    state: link

- name: Write the first configuration and credentials
  ansible.builtin.command:
    argv: "{{ stallscope_with_umask + stallscope_init + stallscope_slurm_option + stallscope_alertmanager_option }}"
    creates: "{{ stallscope_config_file }}"
  vars:
    # A stricter umask would close the folders to the services.
    stallscope_with_umask: [sh, -c, 'umask 022 && exec "$@"', sh]
    stallscope_init: [stallscope, init, /etc/stallscope, --server, "{{ stallscope_server }}"]
    stallscope_slurm_option: "{{ ['--slurm', stallscope_slurm_cluster] if stallscope_slurm_cluster else [] }}"
    stallscope_alertmanager_option: >-
      {{ ['--alertmanager', stallscope_alertmanager_url] if stallscope_alertmanager_url else [] }}

- name: Let the correlator read its credentials, but not the tokens or the authority's key
  ansible.builtin.command: >-
    find /etc/stallscope/credentials -maxdepth 1 ! -name tokens ! -name ca.key ! -group stallscope
    -exec chgrp --changes stallscope {} +
  register: stallscope_regrouped
  changed_when: stallscope_regrouped.stdout | length > 0

- name: Replace the configuration with the site's template
  ansible.builtin.template:
    src: "{{ stallscope_correlator_config }}"
    dest: "{{ stallscope_config_file }}"
    mode: "0644"
    validate: stallscope credentials list --config %s
  when: stallscope_correlator_config | length > 0

- name: Look for the authority's key, which a site with its own certificate does not keep here
  ansible.builtin.stat:
    path: /etc/stallscope/credentials/ca.key
    get_checksum: false
  register: stallscope_authority

- name: Renew the certificate if it lacks a name or ends soon
  ansible.builtin.command:
    argv: "{{ stallscope_certify + [stallscope_server] + stallscope_other_server_names }}"
  vars:
    stallscope_certify: [stallscope, credentials, certify, --renew, --config, "{{ stallscope_config_file }}"]
  when: stallscope_authority.stat.exists
  register: stallscope_certificate
  changed_when: not stallscope_certificate.stdout.startswith('Kept')
