---
- name: Check the inventory  # noqa: run-once[task]
  ansible.builtin.assert:
    that: groups.stallscope_correlator | default([]) | length == 1
    fail_msg: The inventory needs a group [stallscope_correlator] with exactly one host.
    quiet: true
  run_once: true

# Agents must not be newer than the correlator, so a failure here stops the run for every host.
- name: Set up the correlator
  when: stallscope_is_correlator
  any_errors_fatal: true
  block:
    - name: Install the correlator's bundle
      ansible.builtin.include_tasks: install.yml
    - name: Configure the correlator
      ansible.builtin.include_tasks: correlator.yml
    - name: Start the correlator
      ansible.builtin.include_tasks: correlator_start.yml

- name: Install the bundle on the nodes
  ansible.builtin.include_tasks: install.yml
  when: stallscope_is_agent and not stallscope_is_correlator

- name: Give each node its token
  ansible.builtin.include_tasks: tokens.yml
  when: stallscope_is_agent

- name: Configure and start the agent
  ansible.builtin.include_tasks: agent.yml
  when: stallscope_is_agent

- name: Set up Grafana
  ansible.builtin.include_tasks: grafana.yml
  when: "'stallscope_grafana' in group_names"

- name: Report on the installation
  ansible.builtin.include_tasks: report.yml
  when: stallscope_is_correlator and not ansible_check_mode
