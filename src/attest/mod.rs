//! Local attestation of CI's checks.
