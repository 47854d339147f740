---
- name: Put the agent's command on the PATH
  ansible.builtin.file:
    src: /opt/stallscope/bin/stallscope-agent
    dest: /usr/bin/stallscope-agent
    state: link

- name: Read the first line of the node's configuration
  ansible.builtin.command: head -n 1 {{ stallscope_config_file }}
  register: stallscope_first_line
  changed_when: false
  failed_when: false
  check_mode: false

- name: Write the node's configuration, unless it has one of its own
  ansible.builtin.template:
    src: agent.toml.j2
    dest: "{{ stallscope_config_file }}"
    mode: "0644"
  when: stallscope_first_line.rc != 0 or stallscope_first_line.stdout == stallscope_header
  register: stallscope_agent_template

- name: Refuse settings that would have no effect
  ansible.builtin.fail:
    msg: >-
      The role did not write {{ stallscope_config_file }}, so it cannot add stallscope_agent_settings.
      Delete that file to use them. On the correlator's host, put them in that file and not in the variable.
  when: stallscope_agent_template is skipped and stallscope_agent_settings | length > 0

# This comes before the restart, so that a mistake leaves a running agent as it is.
- name: Check that the correlator takes batches from the agent's account
  ansible.builtin.command:
    cmd: runuser -u stallscope-agent -- stallscope-agent check --config {{ stallscope_config_file }}
    chdir: /
  register: stallscope_check
  changed_when: false
  failed_when: stallscope_check.stdout is not search('(?m)^delivery +ok')
  when: not ansible_check_mode

- name: Start the agent
  ansible.builtin.include_tasks: service.yml
  vars:
    stallscope_unit: stallscope-agent
