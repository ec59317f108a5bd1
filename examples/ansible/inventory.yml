---
all:
  hosts:
    laptop:
      ansible_connection: local
    build-1:
      ansible_host: build-1.example.com
      ctrl_profile: work
