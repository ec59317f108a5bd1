//! Lossless edits of shared documents.
