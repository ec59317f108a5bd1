---
# Rolls a dotfiles repository out to each host's user. Hosts need git and ctrl.
#
#   ansible-playbook -i inventory.yml playbook.yml -e ctrl_repository=URL --check
- name: Converge each home on the manifest
  hosts: all
  gather_facts: false
  vars:
    # An inventory may set ctrl_home, ctrl_version, ctrl_profile and ctrl_program.
    home: "{{ ctrl_home | default('~') }}"
    checkout: "{{ home }}/dotfiles"
    # Without --home, ctrl honours the user's XDG_* and client variables.
    home_flag: "{{ ['--home', ctrl_home] if ctrl_home is defined else [] }}"
    ctrl:
      - "{{ ctrl_program | default('ctrl') }}"
      - "{{ 'plan' if ansible_check_mode else 'apply' }}"
      - --json
      - --locked
      - --manifest
      - "{{ checkout }}/manifest.kdl"
      - "--profile={{ ctrl_profile | default('') }}"
      - "--var=host={{ inventory_hostname }}"

  tasks:
    - name: Check out the repository
      ansible.builtin.git:
        repo: "{{ ctrl_repository }}"
        dest: "{{ checkout }}"
        version: "{{ ctrl_version | default('main') }}"
      register: repository

    # In check mode a pending commit is not checked out, so the task above has reported the change.
    - name: Apply the manifest, or in check mode plan it
      ansible.builtin.command:
        argv: "{{ ctrl + home_flag }}"
      check_mode: false
      when: not (ansible_check_mode and repository is changed)
      register: result
      vars:
        report: "{{ result.stdout | default('{}', true) | from_json }}"
        changes: "{{ report.changes | default([]) }}"
        conflicts: "{{ changes | selectattr('conflict') | list }}"
      changed_when: conflicts | length == 0 and changes | rejectattr('action', 'eq', 'none') | list | length > 0
      # A plan exits 0 even with conflicts, which would stop the real run.
      failed_when: result.rc != 0 or conflicts | length > 0
