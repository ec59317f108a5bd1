- id: ctrl-drift
  name: ctrl drift
  description: Fail unless the agents' files are as ctrl.kdl declares. Builds ctrl, with Rust 1.95 or later.
  entry: ctrl drift --locked
  language: rust
  pass_filenames: false
  always_run: true

- id: ctrl-drift-system
  name: ctrl drift
  description: The same, with the ctrl on your PATH.
  entry: ctrl drift --locked
  language: system
  pass_filenames: false
  always_run: true
