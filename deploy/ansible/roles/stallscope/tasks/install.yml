---
# Installs the host's bundle, unless that very archive is installed already.
- name: Look for the correlator's program
  ansible.builtin.stat:
    path: /opt/stallscope/bin/stallscope
    get_checksum: false
  register: stallscope_program

- name: Check that the bundle was made
  ansible.builtin.assert:
    that: stallscope_archive is file and (stallscope_archive ~ '.sha256') is file
    fail_msg: >-
      {{ stallscope_archive | normpath }} or its .sha256 is missing.
      Run `deploy/bundle/make.sh both dist`, or set stallscope_bundles.
    quiet: true

- name: Compare the bundle with the one that is installed
  ansible.builtin.copy:
    src: "{{ stallscope_archive }}.sha256"
    dest: /opt/stallscope/bundle.sha256
    mode: "0644"
  check_mode: true
  register: stallscope_installed

- name: Stop here in check mode, because the next steps need the new programs
  ansible.builtin.meta: end_host
  when: ansible_check_mode and stallscope_installed is changed

- name: Install the new bundle  # noqa: no-handler
  ansible.builtin.include_tasks: unpack.yml
  when: stallscope_installed is changed
