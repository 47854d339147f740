---
# Gives each node its token and the authority's certificate. Each task that holds a token has no_log.
- name: Check the node's name
  ansible.builtin.assert:
    that: stallscope_node | string is not match('[0-9.]+$|.*:')
    fail_msg: >-
      {{ stallscope_node }} is an address. Name the node as the scheduler does, and give its address as ansible_host.
    quiet: true

- name: Read the token that the node has
  ansible.builtin.slurp:
    src: /etc/stallscope/token
  register: stallscope_old_token
  failed_when: false
  no_log: true

- name: Note the node's name and its token's hash
  ansible.builtin.set_fact:
    stallscope_login:
      node: "{{ stallscope_node | string }}"
      token_hash: "{{ stallscope_token | hash('sha256') if stallscope_token else '' }}"
  vars:
    stallscope_token: "{{ stallscope_old_token.content | default('') | b64decode | trim }}"
  no_log: true

# One call for all nodes, so that a large cluster does not open a session to the correlator for each.
- name: Make and read the tokens that nodes lack  # noqa: run-once[task]
  stallscope_tokens:
    credentials: /etc/stallscope/credentials
    program: /opt/stallscope/bin/stallscope
    nodes: "{{ ansible_play_batch | map('extract', hostvars, 'stallscope_login') | select('defined') | list }}"
  delegate_to: "{{ stallscope_correlator_host }}"
  run_once: true
  register: stallscope_made
  failed_when: false
  no_log: true

- name: Say why the tokens could not be made, which no_log hides  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ stallscope_made.msg }}"
  when: stallscope_made.tokens is undefined
  run_once: true

- name: Read the certificate that nodes must trust  # noqa: run-once[task]
  ansible.builtin.slurp:
    src: /etc/stallscope/ca.pem
  delegate_to: "{{ stallscope_correlator_host }}"
  run_once: true
  register: stallscope_trusted

- name: Refuse a node whose token was revoked
  ansible.builtin.assert:
    that: stallscope_login.node not in stallscope_made.revoked
    fail_msg: >-
      The correlator does not know this node's token, so it was revoked or is from another site.
      To admit the node again, delete its /etc/stallscope/token.
    quiet: true

- name: Make the configuration's folder, but keep the mode of one that exists
  ansible.builtin.command:
    cmd: install --directory --mode=755 /etc/stallscope
    creates: /etc/stallscope

- name: Deliver the certificate
  ansible.builtin.copy:
    content: "{{ stallscope_trusted.content | b64decode }}"
    dest: /etc/stallscope/ca.pem
    mode: "0644"

- name: Deliver the token
  ansible.builtin.copy:
    content: "{{ stallscope_made.tokens[stallscope_login.node] }}\n"
    dest: /etc/stallscope/token
    owner: stallscope-agent
    mode: "0600"
  when: stallscope_login.node in stallscope_made.tokens
  diff: false
  no_log: true
