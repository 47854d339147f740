---
# Findings do not fail the run: one node that is down is a problem for `doctor`, but not for the installation.
- name: Run doctor, once the first batches have arrived
  ansible.builtin.command: stallscope doctor --config {{ stallscope_config_file }}
  register: stallscope_doctor
  until: stallscope_doctor.rc == 0 or stallscope_doctor.attempts >= 4
  retries: 4
  delay: 5
  changed_when: false
  failed_when: false

- name: Show what doctor found, and where the pages are
  ansible.builtin.debug:
    msg: >-
      {{ stallscope_doctor.stdout_lines | map('regex_replace', ' +$', '') | list
      + ['', 'The pages are at ' ~ stallscope_url ~ '/'] }}
