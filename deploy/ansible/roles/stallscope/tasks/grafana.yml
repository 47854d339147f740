---
# Gives a Grafana that is already installed the data source and the dashboards.
- name: List the dashboards
  ansible.builtin.find:
    paths: /opt/stallscope/share/stallscope/dashboards
    patterns: "*.json"
  delegate_to: "{{ stallscope_correlator_host }}"
  register: stallscope_dashboards

- name: Read the dashboards
  ansible.builtin.slurp:
    src: "{{ item }}"
  delegate_to: "{{ stallscope_correlator_host }}"
  loop: "{{ stallscope_dashboards.files | map(attribute='path') | sort }}"
  register: stallscope_dashboard_texts

- name: Make the dashboards' folder
  ansible.builtin.file:
    path: /var/lib/grafana/dashboards/stallscope
    state: directory
    owner: grafana
    mode: "0755"

- name: Deliver the dashboards
  ansible.builtin.copy:
    content: "{{ item.content | b64decode }}"
    dest: /var/lib/grafana/dashboards/stallscope/{{ item.item | basename }}
    mode: "0644"
  loop: "{{ stallscope_dashboard_texts.results }}"
  loop_control:
    label: "{{ item.item | basename }}"

- name: Read the provisioning files, of which one holds Grafana's password
  ansible.builtin.slurp:
    src: /etc/stallscope/grafana/{{ item }}/stallscope.yaml
  delegate_to: "{{ stallscope_correlator_host }}"
  loop: [datasources, dashboards]
  register: stallscope_provisioning
  no_log: true

- name: Deliver the provisioning files to /etc/grafana/provisioning
  ansible.builtin.copy:
    content: "{{ item.content | b64decode }}"
    dest: /etc/grafana/provisioning/{{ item.item }}/stallscope.yaml
    owner: grafana
    mode: "0600"
  loop: "{{ stallscope_provisioning.results }}"
  diff: false
  no_log: true
  notify: Restart Grafana
