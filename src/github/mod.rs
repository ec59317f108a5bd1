//! The GitHub App client.
