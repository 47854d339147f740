---
# Starts stallscope_unit, and restarts it if its files differ from those that it was last started with. A handler would
# miss an edit on the host, and a change from a run that failed.
- name: Compare the files with those of the last start of {{ stallscope_unit }}
  ansible.builtin.command: sha256sum --check --status /opt/stallscope/{{ stallscope_unit }}.started
  register: stallscope_same_files
  changed_when: false
  failed_when: false
  check_mode: false

- name: Start or restart {{ stallscope_unit }}
  ansible.builtin.systemd:
    name: "{{ stallscope_unit }}"
    state: "{{ 'restarted' if stallscope_same_files.rc else 'started' }}"
    enabled: true

- name: Note the files that it started with
  ansible.builtin.shell:
    cmd: sha256sum {{ stallscope_config_file }} /etc/stallscope/ca.pem >/opt/stallscope/{{ stallscope_unit }}.started
  when: stallscope_same_files.rc != 0
  changed_when: true
