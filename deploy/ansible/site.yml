---
# Installs or upgrades a cluster: ansible-playbook -i inventory.ini deploy/ansible/site.yml
- name: Install or upgrade stallscope
  hosts: stallscope_correlator:stallscope_agents:stallscope_grafana
  become: true
  gather_facts: false
  vars:
    # One SSH session for each task, and no task's arguments in a file on the host.
    ansible_pipelining: true
  roles:
    - stallscope
