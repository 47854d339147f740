---
# Replaces the programs and the units. Services that were running are stopped for it, and started again in any case.
- name: List the running services  # noqa: command-instead-of-module
  ansible.builtin.command: systemctl list-units --plain --no-legend --state=active,activating stallscope*.service
  changed_when: false
  register: stallscope_running

- name: Make a temporary folder
  ansible.builtin.tempfile:
    path: /var/tmp
    prefix: stallscope.
    state: directory
  register: stallscope_scratch

- name: Install the bundle
  vars:
    stallscope_unpacked: "{{ stallscope_scratch.path }}/{{ stallscope_bundle }}"
    stallscope_units: "{{ stallscope_running.stdout_lines | map('split') | map('first') | list }}"
  block:
    - name: Copy the archive
      ansible.builtin.copy:
        src: "{{ stallscope_archive }}"
        dest: "{{ stallscope_unpacked }}.tar"
        mode: "0600"
      diff: false

    - name: Check the archive against its checksum
      ansible.builtin.command:
        cmd: sha256sum --check
        chdir: "{{ stallscope_scratch.path }}"
        stdin: "{{ lookup('ansible.builtin.file', stallscope_archive ~ '.sha256') }}"
      changed_when: false

    - name: Unpack the archive
      ansible.builtin.unarchive:
        src: "{{ stallscope_unpacked }}.tar"
        dest: "{{ stallscope_scratch.path }}"
        remote_src: true

    - name: Stop the running services
      ansible.builtin.systemd:
        name: "{{ item }}"
        state: stopped
      loop: "{{ stallscope_units }}"

    - name: Install the programs
      ansible.builtin.command:
        argv: [bash, "{{ stallscope_unpacked }}/install.sh", /opt/stallscope]
      environment:
        PYTHON: "{{ stallscope_python }}"
      changed_when: true

    - name: Install the units and their users
      ansible.builtin.shell:
        cmd: |
          set -e
          install -D -m 644 stallscope.sysusers /etc/sysusers.d/stallscope.conf
          systemd-sysusers stallscope.conf
          install -m 644 -t /etc/systemd/system *.service
          systemctl daemon-reload
        chdir: "{{ stallscope_unpacked }}/systemd"
      changed_when: true

    - name: Note which bundle is installed
      ansible.builtin.copy:
        src: "{{ stallscope_archive }}.sha256"
        dest: /opt/stallscope/bundle.sha256
        mode: "0644"

  always:
    - name: Remove the temporary folder
      ansible.builtin.file:
        path: "{{ stallscope_scratch.path }}"
        state: absent

    - name: Start the services again
      ansible.builtin.systemd:
        name: "{{ item }}"
        state: started
      loop: "{{ stallscope_units }}"
