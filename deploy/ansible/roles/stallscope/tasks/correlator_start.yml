---
- name: Start the correlator's service
  ansible.builtin.include_tasks: service.yml
  vars:
    stallscope_unit: stallscope

- name: Check that the correlator runs
  when: not ansible_check_mode
  block:
    - name: Wait until the correlator answers
      ansible.builtin.uri:
        url: "{{ stallscope_url }}/healthz"
        ca_path: /etc/stallscope/ca.pem
        use_proxy: false
      register: stallscope_health
      until: stallscope_health.status == 200
      retries: 30
      delay: 4

  rescue:
    - name: Read the correlator's log
      ansible.builtin.command: journalctl --unit stallscope --lines 10 --output cat
      changed_when: false
      register: stallscope_log

    - name: Say why the correlator does not answer
      ansible.builtin.fail:
        msg: "{{ [stallscope_url ~ ': ' ~ stallscope_health.msg] + stallscope_log.stdout_lines }}"
