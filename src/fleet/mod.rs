//! Keeps several machines on one repository.
