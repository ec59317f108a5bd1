//! Runs real clients against a stand-in model and reports what they loaded.
