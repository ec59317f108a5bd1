//! Brings an existing setup into a repository and its manifest.
