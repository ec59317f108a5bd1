//! Health checks of a machine's setup.
