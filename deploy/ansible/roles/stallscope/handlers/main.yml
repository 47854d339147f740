---
- name: Restart Grafana
  ansible.builtin.systemd:
    name: grafana-server
    state: restarted
